"""JSON Lines: each line is a word, as a string or a list of symbols, or an object with one."""

import json

from .._errors import AutomatonError, brief
from .._files.json_format import parse_json
from .entries import OTHER_NAMES, SAY_COLUMNS, Entry, Layout, Lines, plain_name


def read_json_lines(lines: Lines, layout: Layout) -> list[Entry]:
    entries = []
    for number, line in lines:
        word, label = parse_json(line, number), None
        unclear = isinstance(word, list) and list(map(type, word)) == [str, int]
        if isinstance(word, dict) or (layout.columns and isinstance(word, list)):
            keys, values = ([*word], [*word.values()]) if isinstance(word, dict) else ([], word)
            i, j = layout.places((number, keys), len(values))
            word, label = (None if place is None else values[place] for place in (i, j))
            left = {plain_name(key) for place, key in enumerate(keys) if place != i}
            unclear = j is None and layout.label is None and not left <= {*OTHER_NAMES}
        if isinstance(word, list) and all(type(s) in (str, int) and s != "" for s in word):
            word = tuple(map(str, word))
        if unclear or not isinstance(word, str | tuple) or isinstance(label, list | dict):
            raise AutomatonError(
                f"Line {number}, {brief(line)}, leaves open what the word and its label are. Write "
                '{"word": "ab", "label": true}, with the word as a string or a list of symbols, or '
                f"name the keys. {SAY_COLUMNS}"
            )
        text = label if isinstance(label, str | None) else json.dumps(label)
        entries.append(Entry(number, word, text))
    return entries
