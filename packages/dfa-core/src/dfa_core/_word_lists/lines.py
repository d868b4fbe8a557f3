"""Word lists with one entry a line: JSON Lines, Abbadingo, `word:label` and bare words."""

import json
import re

from .._errors import AutomatonError, brief
from .._files.json_format import parse_json
from .entries import LABEL_NAMES, NOT_LABELS, WORD_NAMES, Entry

Lines = list[tuple[int, str]]


def read_json_lines(lines: Lines) -> list[Entry]:
    """Each line is a word, as a string or a list of symbols, or an object with word and label."""
    entries = []
    for number, line in lines:
        word, label = parse_json(line, number), None
        if isinstance(word, dict):
            fields = {key.strip().lower(): value for key, value in word.items()}
            word, label = (
                next((fields[name] for name in names if name in fields), None)
                for names in (WORD_NAMES, LABEL_NAMES)
            )
            others = sorted(fields.keys() - {*WORD_NAMES, *LABEL_NAMES, *NOT_LABELS})
            if word is not None and label is None and others:
                raise AutomatonError(
                    f'Line {number} has no "label", and {brief(others[0])} may or may not be one. '
                    "Rename that key or remove it."
                )
        if isinstance(word, list) and all(type(s) in (str, int) and s != "" for s in word):
            word = tuple(map(str, word))
        if not isinstance(word, str | tuple) or isinstance(label, list | dict):
            raise AutomatonError(
                f'Line {number}, {brief(line)}, should read {{"word": "ab", "label": true}}, with '
                "the word as a string or a list of symbols."
            )
        entries.append(
            Entry(number, word, label if isinstance(label, str | None) else json.dumps(label))
        )
    return entries


def is_abbadingo(lines: Lines) -> bool:
    """A header of two numbers, and then mostly lines whose second number counts the rest."""
    rows = [line.split() for _, line in lines[1:100]]
    counted = sum(len(row) > 1 and row[1] == str(len(row) - 2) for row in rows)
    header = re.fullmatch(r"\s*([0-9]{1,18})\s+([0-9]+)\s*", lines[0][1])
    # Bare binary words such as `1 0`, `0 1 1` could pass, but their first line counts 0 or 1.
    return bool(header and 2 * counted > len(rows) and (int(header[1]) > 1 or len(rows) == 1))


def read_abbadingo(lines: Lines) -> list[Entry]:
    """A header `words symbols`, then `label length symbol...`; the label -1 means unknown."""
    entries = []
    for number, line in lines[1:]:
        label, *rest = line.split()
        if rest[:1] != [str(len(rest) - 1)]:
            raise AutomatonError(
                f"Line {number}, {brief(line)}, should be a label, a length and that many symbols."
            )
        entries.append(Entry(number, tuple(rest[1:]), None if label in ("-1", "?") else label))
    promised = lines[0][1].split()[0]
    if promised.lstrip("0") != str(len(entries)).lstrip("0"):
        raise AutomatonError(
            f"Line {lines[0][0]} promises {promised} words, but {len(entries)} follow. The file "
            "may be cut short; if not, correct the count."
        )
    return entries


def read_colon_lines(lines: Lines) -> list[Entry]:
    """The label follows the last colon. A header `word:label`, and any title above, is skipped."""
    entries: list[Entry] = []
    for number, line in lines:
        word, colon, label = line.rpartition(":")
        if (
            word.strip().lower() in WORD_NAMES
            and label.strip().lower() in LABEL_NAMES
            and number < 30
        ):
            entries.clear()
        else:
            entries.append(Entry(number, word, label if colon else None))
    return entries
