"""Users' text on a terminal."""

import re
from typing import Any

from rich.console import Console
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escaped(text: object) -> str:
    """The text with the characters that a terminal would obey written out."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


class PlainConsole(Console):
    """Takes nothing in a string for markup or for a command to the terminal."""

    def __init__(self, **options: Any) -> None:
        super().__init__(markup=False, emoji=False, highlight=False, **options)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(escaped(text), **options)


def counted(number: int, noun: str) -> str:
    """Such as "1 run" or "1,242 runs"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
