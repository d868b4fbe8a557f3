"""JSON Lines: each line is a word, as a string or a list of symbols, or an object with one."""

import json
from typing import Any

from .._errors import AutomatonError, brief
from .._files.json_format import parse_json
from .entries import LABEL_NAMES, NOT_LABELS, WORD_NAMES, Entry, Lines
from .layout import SAY_COLUMNS, Layout, plain_name


def read_json_lines(lines: Lines, layout: Layout) -> list[Entry]:
    values = [parse_json(line, number) for number, line in lines]
    pairs = (isinstance(v, list) and list(map(type, v)) == [str, int] for v in values)
    if not layout.columns and len(values) > 1 and all(pairs):
        raise AutomatonError(
            f"Line {lines[0][0]}, {brief(lines[0][1])}, may be two symbols, or a word and its "
            f"label. Write symbols as strings, or choose. {SAY_COLUMNS}"
        )
    entries = []
    for (number, line), word in zip(lines, values, strict=True):
        label = None
        if isinstance(word, dict) or layout.columns:
            word, label = _fields(number, word, layout)
        if isinstance(word, list) and all(type(s) in (str, int) and s != "" for s in word):
            word = tuple(map(str, word))
        if not isinstance(word, str | tuple) or isinstance(label, list | dict):
            raise AutomatonError(
                f'Line {number}, {brief(line)}, should read {{"word": "ab", "label": true}}, with '
                "the word as a string or a list of symbols. Name other keys with word_column and "
                "label_column (--word-column and --label-column)."
            )
        entries.append(
            Entry(number, word, label if isinstance(label, str | None) else json.dumps(label))
        )
    return entries


def _fields(number: int, value: Any, layout: Layout) -> tuple[Any, Any]:
    fields: dict[str | int, Any] = dict(enumerate(value, 1)) if isinstance(value, list) else {}
    if isinstance(value, dict):
        fields = {plain_name(key): field for key, field in value.items()}

    def key(given: str | int | None, usual: tuple[str, ...]) -> str | int | None:
        if given is None or given is False:
            return next((name for name in usual if name in fields and given is None), None)
        if (name := plain_name(given) if isinstance(given, str) else given) not in fields:
            raise AutomatonError(
                f"Line {number} has no {brief(given)}, only {brief(list(fields))}."
            )
        return name

    word, label = key(layout.word_column, WORD_NAMES), key(layout.label_column, LABEL_NAMES)
    if word is None:
        return None, None
    others = [name for name in fields if name not in (word, *WORD_NAMES, *LABEL_NAMES, *NOT_LABELS)]
    if label is None and layout.label_column is None and others:
        raise AutomatonError(
            f'Line {number} has no "label", and {brief(others[0])} may or may not be one. '
            + SAY_COLUMNS
        )
    return fields[word], None if label is None else fields[label]
