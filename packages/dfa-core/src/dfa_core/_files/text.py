"""Read a text file as people save it, and put its name on every error."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._errors import AutomatonError, GraphvizUnavailable, brief
from .._limits import FILE_BYTES

_PACKED = {
    b"PK\x03\x04": "a workbook or zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"\x1f\x8b": "gzipped",
}


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Start the message of any error inside with the path."""
    if not isinstance(path, str | os.PathLike):
        raise AutomatonError(f"Expected a path, not {brief(path)}.")
    try:
        yield Path(path)
    except GraphvizUnavailable:  # no fault of the file's
        raise
    except AutomatonError as error:
        raise AutomatonError(f"{os.fspath(path)}: {error}") from None
    except OSError as error:
        raise AutomatonError(f"{os.fspath(path)}: {error.strerror or error}.") from error


def read_text(path: str | os.PathLike[str]) -> str:
    """A UTF-8, UTF-16 or UTF-32 file's text, with no byte order mark and `\\n` as the line end.

    Raises:
        AutomatonError: The file is missing, empty, too large, binary or in another encoding.
    """
    with naming(path) as file:
        return text_of(file)


def text_of(path: Path) -> str:
    FILE_BYTES.check(path.stat().st_size, "Its size")
    with path.open("rb") as file:
        data = file.read(FILE_BYTES.most + 1)  # a pipe reports no size
    FILE_BYTES.check(len(data), "Its size")
    for magic, kind in _PACKED.items():
        if data.startswith(magic):
            raise AutomatonError(f"This file is {kind}. Unpack it, or export it as UTF-8 text.")
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise AutomatonError(
            f"Line {line} is not {error.encoding.upper()} "
            f"(byte 0x{error.object[error.start]:02x}), and its encoding cannot be told. "
            "Save the file as UTF-8."
        ) from None
    if "\0" in text:
        raise AutomatonError(
            "This is a binary file, or its encoding cannot be told. Save it as UTF-8."
        )
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Files joined end to end keep a mark at each seam.
    text = text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")
    if not text.strip():
        raise AutomatonError("The file is empty.")
    return text


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, numbered from 1."""
    return [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
