"""Automata that show themselves in a notebook."""

from .._errors import AutomatonError
from .diagram import Drawable
from .render import to_svg


class Displayed(Drawable):
    def _repr_svg_(self) -> str | None:
        """Notebooks show the picture, or the plain repr when it cannot be drawn."""
        try:
            return to_svg(self)
        except AutomatonError:
            return None
