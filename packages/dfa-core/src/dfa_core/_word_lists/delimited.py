"""CSV and TSV: find the delimiter, and cut the text into rows of cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from .._errors import AutomatonError
from .entries import WORD_NAMES
from .header import HEADER_WITHIN, named_header
from .layout import Layout, Row, plain_name

DELIMITERS = ",;\t|"


def has_named_header(text: str, layout: Layout) -> bool:
    return any(named_header(_head(text, mark), layout) is not None for mark in DELIMITERS)


def delimited_rows(text: str, usual: str, separator: str | None, layout: Layout) -> list[Row]:
    """`usual` is the delimiter that the extension suggests, and wins ties."""
    if hint := re.match(r'"?sep=(.)"?[^\S\n]*\n', text):
        if hint[1] == '"':
            raise AutomatonError("Line 1 makes the quotation mark the delimiter. Use another.")
        return list(_rows(text[hint.end() - 1 :], hint[1]))

    def score(delimiter: str) -> tuple[bool, bool]:
        rows = _head(text, delimiter)
        mostly_split = 2 * sum(len(cells) > 1 for _, cells in rows) > len(rows)
        # A one-name header shows a single column, whatever its words hold.
        bare = bool(rows) and len(rows[0][1]) == 1 and plain_name(rows[0][1][0]) in WORD_NAMES
        named = named_header(rows, layout) is not None
        return named, mostly_split and not bare and delimiter != separator

    return list(_rows(text, max(usual + DELIMITERS, key=score)))


def _rows(text: str, delimiter: str, strict: bool = True) -> Iterator[Row]:
    """The rows that are not blank. A lone `""` is not blank: it is the empty word."""
    lines = text.split("\n")
    # The csv module's limit on a cell is process-wide; it is only ever raised here.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    padded = re.search(f'{re.escape(delimiter)} +"[^"\n]*"', text) is not None
    padded = padded and delimiter != " "
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, strict=strict, skipinitialspace=padded
    )
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip() or (len(cells) == 1 and '"' in lines[line - 1]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise AutomatonError(
            f"Line {line} has a broken quotation ({error}). Close it, and double any quote inside."
        ) from None


def _head(text: str, delimiter: str) -> list[Row]:
    return list(islice(_rows(text[:100_000], delimiter, strict=False), HEADER_WITHIN))
