"""Tell a word list's format from its extension or, failing that, from its lines."""

import os
from collections.abc import Iterable

from .._errors import AutomatonError, brief
from .._files.text import naming, numbered_lines, text_of
from .._types import Label, Word
from .._words import check_alphabet
from .delimited import has_header, read_delimited
from .entries import Entry, is_truth, typed_labels
from .lines import is_abbadingo, read_abbadingo, read_colon_lines, read_json_lines
from .symbols import split_words

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}


def load_words(
    path: str | os.PathLike[str],
    alphabet: Iterable[str] | None = None,
    separator: str | None = None,
) -> tuple[list[Word], list[Label] | None]:
    """Read CSV, TSV, JSON Lines, Abbadingo, `word:label` lines, or one word a line.

    Args:
        alphabet: If given, words are split into its symbols and checked against it.
        separator: What stands between a word's symbols; "" makes every character one. With
            neither argument symbols are single characters, with or without spaces between.

    Returns:
        The words as tuples, in the file's order, and their labels, or None for a bare list. Labels
        are bools if all are truth values (yes, No, 1, 0, TRUE...), else ints if all are, else strs.

    Raises:
        AutomatonError: The file is missing, malformed or ambiguous; the message gives the line.
    """
    symbols = None if alphabet is None else check_alphabet(alphabet)
    if not isinstance(separator, str | None):
        raise AutomatonError(f"separator must be a str or None, not {brief(separator)}.")
    with naming(path) as file:
        entries = _entries(text_of(file), file.suffix.lower(), symbols, separator)
        if not entries:
            raise AutomatonError("The file holds no words.")
        labels = typed_labels(entries)
        return split_words(entries, symbols, separator), labels


def _entries(
    text: str, extension: str, alphabet: Word | None, separator: str | None
) -> list[Entry]:
    if extension in _DELIMITERS:
        return read_delimited(text, _DELIMITERS[extension], separator)
    lines = numbered_lines(text)
    if extension == ".json" and text.lstrip().startswith("["):
        raise AutomatonError("This is one JSON array. Save it as JSON Lines, with one word a line.")
    if extension in (".jsonl", ".ndjson", ".json") or lines[0][1].lstrip().startswith('{"'):
        return read_json_lines(lines)
    if is_abbadingo(lines):
        return read_abbadingo(lines)
    if has_header(text):
        return read_delimited(text, "\t", separator)
    in_words = (separator or "") + "".join(alphabet or ())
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
            return read_colon_lines(lines) if mark == ":" else read_delimited(text, mark, separator)
    return [Entry(number, line, None) for number, line in lines]
