"""Options that are more than a string or a number: the alphabet, the words and the target."""

import csv
import math
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from dfa_core import Automaton, AutomatonError, load, load_words

from .._base.codes import Codec
from .._base.errors import ExtractionError
from .._base.protocols import Label, Word
from .._regular.target import resolve_target

_LIKE_A_FILE = re.compile(r"[^()|*+?\[\]{}]+\.(json|dot|gv|jff|att)", re.IGNORECASE)


def parse_alphabet(row: str) -> Word:
    """The symbols of one CSV row."""
    return Codec(parse_row(row, "--alphabet", "symbol")).alphabet


def parse_row(row: str, option: str, noun: str) -> list[str]:
    """The cells of one CSV row. Spaces after a comma are dropped, unless they are quoted."""
    try:
        cells = next(csv.reader([row], skipinitialspace=True, strict=True), [])
    except csv.Error as error:
        raise ExtractionError(f"{option} is not one CSV row: {error}.") from None
    if "" in cells:
        raise ExtractionError(
            f"{option} {row!r} holds an empty {noun}. Put a comma or a space that is itself "
            f"""one in double quotes: {option} 'a,","," "'."""
        )
    return cells


def parse_seconds(text: str) -> float | None:
    """A time limit, or None for no limit."""
    try:
        seconds = math.inf if text.lower() == "none" else float(text)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise ExtractionError(f"--time-limit takes seconds above 0, or 'none', not {text!r}.")
    return None if seconds == math.inf else seconds


def parse_column(text: str | None) -> str | int | None:
    """A column's number, or else its name."""
    return int(text) if text and re.fullmatch("[1-9][0-9]{0,5}", text) else text


def read_words(
    path: str | None, alphabet: Word, options: Mapping[str, Any]
) -> tuple[list[Word] | None, list[Label] | None]:
    """The words of a file, and their labels if it has any."""
    if path is None:
        return None, None
    separator, labels = options["separator"], options["label_column"]
    load_file = partial(
        load_words,
        path,
        alphabet,
        word_column=parse_column(options["word_column"]),
        label_column=False if labels == "none" else parse_column(labels),
        header=options["header"],
    )
    try:
        return load_file(separator)
    except AutomatonError as error:
        if separator is None:
            raise
        try:  # the separator may be meant for the tokenizer alone
            return load_file(None)
        except AutomatonError:
            raise error from None


def read_target(text: str | None, alphabet: Word) -> Automaton | None:
    """The automaton in a file of that name, else that of the regex."""
    if text is None:
        return None
    try:
        is_file = Path(text).is_file()
    except OSError:  # a long regex is no valid file name
        is_file = False
    if not is_file and not _LIKE_A_FILE.fullmatch(text):
        return resolve_target(text, alphabet)
    stored = load(text)
    if not isinstance(stored, Automaton):
        raise ExtractionError(
            f"--target {text} holds a {type(stored).__name__}. Give a DFA or a Moore machine."
        )
    return resolve_target(stored, alphabet)
