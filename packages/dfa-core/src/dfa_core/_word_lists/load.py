"""Tell a word list's format from its extension or, failing that, from its lines."""

import os
from collections.abc import Iterable
from typing import Literal

from .._errors import AutomatonError, brief
from .._files.text import naming, numbered_lines, text_of
from .._types import Label, Word
from .._words import check_alphabet
from .counted import read_counted
from .damage import refuse_damaged
from .delimited import delimited_rows
from .entries import Entry, typed_labels
from .json_lines import read_json_lines
from .layout import Layout
from .list_cells import list_items
from .plain_text import read_plain_text
from .symbols import Spelling
from .table import read_table

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}


def load_words(
    path: str | os.PathLike[str],
    alphabet: Iterable[str] | None = None,
    separator: str | None = None,
    *,
    word_column: str | int | None = None,
    label_column: str | int | Literal[False] | None = None,
    header: bool | None = None,
) -> tuple[list[Word], list[Label] | None]:
    """Read CSV, TSV, JSON Lines, Abbadingo, PAutomaC, `word:label` lines, or one word a line.

    Args:
        alphabet: If given, words are split into its symbols and checked against it. It also helps
            to find the header and the column of words.
        separator: What stands between a word's symbols; "" makes every character one. With
            neither argument symbols are single characters, with or without spaces between.
        word_column: The column of words, as a name in the header or a number from 1.
        label_column: Likewise the column of labels, or False to read none.
        header: Whether the first row is a header. Like the columns, it is by default found from
            the file, and a file that leaves it open is refused.

    Returns:
        The words as tuples, in the file's order, and their labels, or None for a bare list. Labels
        are bools if all are truth values (yes, No, 1, 0, TRUE...), else ints if all are, else strs.

    Raises:
        AutomatonError: The file is missing, malformed or ambiguous; the message gives the line.
    """
    if not isinstance(separator, str | None):
        raise AutomatonError(f"separator must be a str or None, not {brief(separator)}.")
    spelling = Spelling(None if alphabet is None else check_alphabet(alphabet), separator)
    layout = Layout(word_column, label_column, header)
    with naming(path) as file:
        entries = _entries(text_of(file), file.suffix.lower(), layout, spelling)
        if not entries:
            raise AutomatonError("The file holds no words.")
        labels = None if label_column is False else typed_labels(entries)
        return spelling.words(entries), labels


def _entries(text: str, extension: str, layout: Layout, spelling: Spelling) -> list[Entry]:
    lines, usual = numbered_lines(text), _DELIMITERS.get(extension)
    if extension == ".json" and text.lstrip().startswith("["):
        raise AutomatonError("This is one JSON array. Save it as JSON Lines, with one word a line.")
    is_json = usual is None and lines[0][1].lstrip().startswith('{"')
    if is_json or extension in (".jsonl", ".ndjson", ".json"):
        return read_json_lines(lines, layout)
    may_count = layout.header is not False and not layout.columns
    if may_count and (entries := read_counted(lines)) is not None:
        return entries
    if all(list_items(line) is not None for _, line in lines):  # their commas part no columns
        return [Entry(number, line, None) for number, line in lines]
    if usual is None:
        entries = read_plain_text(text, lines, layout, spelling)
    else:
        rows = delimited_rows(text, usual, spelling.separator, layout)
        entries = read_table(rows, layout, spelling)
    refuse_damaged(entries, spelling)
    return entries
