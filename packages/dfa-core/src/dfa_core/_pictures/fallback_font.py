"""A font for bare Linux systems, where PNG and PDF labels would otherwise be empty boxes.

`font/fallback.ttf` is the Latin, Greek and Cyrillic part of DejaVu Sans, renamed; its licence is
beside it. Any installed sans-serif font is preferred to it.
"""

import html
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_VARIABLE = "FONTCONFIG_FILE"


@contextmanager
def fallback_font() -> Iterator[None]:
    """Add the font to the configuration that Graphviz's fontconfig reads at its first layout."""
    if sys.platform != "linux":
        yield
        return
    earlier = os.environ.get(_VARIABLE)
    system = html.escape(earlier or "/etc/fonts/fonts.conf")
    folder = html.escape(str(Path(__file__).with_name("font")))
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".conf") as file:
        file.write(
            f'<fontconfig><include ignore_missing="yes">{system}</include><dir>{folder}</dir>'
            "</fontconfig>"
        )
        file.flush()
        os.environ[_VARIABLE] = file.name
        try:
            yield
        finally:
            if earlier is None:
                del os.environ[_VARIABLE]
            else:
                os.environ[_VARIABLE] = earlier
