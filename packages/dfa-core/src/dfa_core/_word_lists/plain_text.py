"""Word lists whose extension says nothing: a table, `word:label` lines, or one word a line."""

import re

from .._errors import AutomatonError, brief
from .delimited import DELIMITERS, delimited_rows, has_named_header
from .entries import Entry, Lines, is_number, is_truth
from .first_row import plainly_stands_out
from .header import header_or_word
from .layout import SAY_COLUMNS, Layout, Row
from .symbols import Spelling
from .table import read_table


def read_plain_text(text: str, lines: Lines, layout: Layout, spelling: Spelling) -> list[Entry]:
    mark = _mark(text, lines, layout, spelling)
    rows: list[Row]
    if mark == ":":  # the label follows the last colon
        rows = [(number, line.rsplit(":", 1)) for number, line in lines]
    elif mark == " ":
        rows = [(number, line.split()) for number, line in lines]
    elif mark:
        rows = delimited_rows(text, mark, spelling.separator, layout)
    elif layout.columns or layout.header:
        rows = [(number, [line]) for number, line in lines]
    else:
        _refuse_unclear([line.strip() for _, line in lines], lines[0][0], layout, spelling)
        return [Entry(number, line, None) for number, line in lines]
    return read_table(rows, layout, spelling)


def _mark(text: str, lines: Lines, layout: Layout, spelling: Spelling) -> str:
    """What stands between the columns; nothing for a bare list."""
    alphabet = spelling.alphabet
    in_words = (spelling.separator or "") + "".join(alphabet or ())
    if layout.columns:
        for mark in f"\t{DELIMITERS}: ":
            if mark not in in_words and 2 * sum(mark in line for _, line in lines) > len(lines):
                return mark
    if has_named_header(text, layout):
        return "\t"
    for mark in "\t:,;":
        tails = [line.rstrip().rpartition(mark)[2] for _, line in lines if mark in line.rstrip()]
        truths = sum(map(is_truth, tails))
        # A comma, or a mark that words may hold, sets off a label only if truth values follow it.
        if mark in in_words:
            labelled = len(tails) == truths == len(lines) and not set(tails) <= set(
                alphabet or tails
            )
        else:
            labelled = 2 * (len(tails) if mark in "\t:" else truths) > len(lines)
        if labelled:
            return mark
    return ""


def _refuse_unclear(texts: list[str], line: int, layout: Layout, spelling: Spelling) -> None:
    """Refuse a bare list that may have a header or a second column."""
    if layout.header is None and plainly_stands_out(texts, spelling):
        raise header_or_word((line, texts[:1]))
    if spelling.separator is not None or len(texts) < 2:
        return
    if spelling.alphabet is None:
        paired = all(re.fullmatch(r"\w*[,;|][\w.+-]+", text) for text in texts)
    else:
        # In `0110 1`, one space sets off a number, though no other symbols have one between them.
        parts = [text.split() for text in texts]
        paired = (
            all(len(symbol) == 1 and symbol != " " for symbol in spelling.alphabet)
            and all(len(row) <= 2 for row in parts)
            and 2 * sum(len(row) == 2 for row in parts) > len(parts)
            and any(len(row) == 2 and len("".join(row)) > 2 for row in parts)
            and any(all(is_number(row[i]) and len(row[i]) == 1 for row in parts) for i in (0, -1))
        )
    if paired:
        raise AutomatonError(
            f"Line {line}, {brief(texts[0])}, may be one word or two columns. For one word, give "
            f"the separator ('' for characters). Otherwise: {SAY_COLUMNS}"
        )
