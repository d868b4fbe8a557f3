"""A result as self-contained HTML, and as a picture."""

from .explanation import draw_result
from .render import render_report

__all__ = ["draw_result", "render_report"]
