"""A result as self-contained HTML."""

from .render import render_report

__all__ = ["render_report"]
