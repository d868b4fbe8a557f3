"""Tell a word list's format from its name or its first line."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from .._errors import AutomatonError, brief
from .._files.text import naming, numbered_lines, read_text, text_of
from .._types import Label, Word
from .._words import check_alphabet
from .counted import read_counted
from .entries import Entry, Layout, typed_labels
from .json_lines import read_json_lines
from .symbols import Spelling, refuse_glued
from .table import read_table

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_JSON = (".jsonl", ".ndjson", ".json")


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

    A `.tok` file has one word on each line, with spaces between its tokens, and there an empty line
    is the empty word. FLaRe's `main.tok`, or its folder, comes with the labels of `labels.txt`.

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
    symbols = None if alphabet is None else check_alphabet(alphabet)
    spelling, layout = Spelling(symbols, separator), Layout(word_column, label_column, header)
    with naming(path) as file:
        if (file / "main.tok").is_file():
            file /= "main.tok"
        text, extension = text_of(file), file.suffix.lower()
        lines, usual = numbered_lines(text), _DELIMITERS.get(extension, "")
        # Whether the format itself shows that a line holds nothing but a word.
        plain = extension == ".tok"
        if extension == ".json" and text.lstrip().startswith("["):
            raise AutomatonError("This is one JSON array. Save it as JSON Lines, a word to a line.")
        if plain:
            entries = _token_lines(file, text, layout)
            if separator is None:
                entries = [Entry(n, tuple(str(word).split()), label) for n, word, label in entries]
        elif extension in _JSON or (not usual and text.lstrip().startswith('{"')):
            entries = read_json_lines(lines, layout)
        elif header is not False and not layout.columns and (counted := read_counted(lines)):
            entries, plain = counted, True
        else:
            entries = read_table(text, usual, layout, spelling)
            spelling.refuse_damaged(entries)
        if not entries:
            raise AutomatonError("The file holds no words.")
        labels = None if label_column is False else typed_labels(entries)
        words = spelling.words(entries)
        if labels is None and not (plain or label_column is False):
            refuse_glued(entries, words, symbols)
        return words, labels


def _token_lines(file: Path, text: str, layout: Layout) -> list[Entry]:
    """Every line is a word, and its label is on the same line of the other file."""
    if layout.columns or layout.header:
        raise AutomatonError("A .tok file has no header and no columns. Leave those arguments out.")
    words, beside = text.removesuffix("\n").split("\n"), file.with_name("labels.txt")
    if layout.label is False or file.name.lower() != "main.tok" or not beside.exists():
        return [Entry(line, word) for line, word in enumerate(words, 1)]
    labels = read_text(beside).removesuffix("\n").split("\n")
    while not labels[-1].strip():
        labels.pop()
        if len(words) > len(labels) and not words[-1].strip():
            words.pop()
    if len(words) != len(labels):
        raise AutomatonError(
            f"It has {len(words)} lines, of which an empty one is the empty word, but labels.txt "
            f"has {len(labels)}. Give each word its label on the line of the same number."
        )
    return list(map(Entry, range(1, len(words) + 1), words, labels))
