"""Judge whether a table's first row is a header, by how its cells differ from those below them.

A cell gives a sign if it is foreign to the alphabet, is a name above numbers, or is made of symbols
that no other row has. Two signs make a header, as does the alphabet's alone; one leaves it open.
"""

import re
from collections import Counter
from itertools import chain

from .cells import is_index, mostly_spelled
from .entries import EMPTY_WORDS, is_number, is_truth
from .list_cells import list_items
from .symbols import Spelling

_EMPTY_BY_NAME = ("e", "eps", "epsilon", "lambda", "empty")  # would open a sorted list


def is_header(columns: list[list[str]], spelling: Spelling) -> bool | None:
    """Whether the columns' first cells are names; None where they may be."""
    if not columns or len(columns[0]) < 2:
        return False
    tops = [cells[0] for cells in columns]
    if len(tops) > 1 and is_index(columns, spelling):
        return True
    if len(tops) > 1 and tops == list(map(str, range(len(tops)))):
        return _is_numbering(columns[0], spelling)
    if all(map(_may_be_name, columns)):
        return _weigh_signs(columns, spelling)
    # Even `0` or `y` above such labels can be a name.
    short = len(tops) == 2 and re.fullmatch(r"0|[^\W\d]", tops[1])
    unsure = short and not spelling.spells(tops[0]) and plainly_stands_out(columns[0], spelling)
    return None if unsure else False


def plainly_stands_out(cells: list[str], spelling: Spelling) -> bool:
    """Whether the first cell is unlike the others by more than chance would explain."""
    return len(cells) > 3 and _is_name(cells[0]) and _own_symbols(cells, spelling) >= 3


def _is_numbering(first: list[str], spelling: Spelling) -> bool | None:
    """`0,1` is pandas' header for unnamed columns, or else the word 0 with the label 1."""
    if spelling.alphabet is not None and not spelling.spells("0"):
        return True
    if spelling.alphabet is None and len(first) > 3 and not re.search(r"\d", "".join(first[1:])):
        return True
    return False if first[1:3] == ["1", "00"] else None  # no list of all words lacks just `0`


def _weigh_signs(columns: list[list[str]], spelling: Spelling) -> bool | None:
    first, last = columns[0], columns[-1]
    coded = list(map(_above_codes, columns))
    for place, (top, *below) in enumerate(columns):
        if mostly_spelled(below, spelling) and not spelling.spells(top):
            beside = any(coded[:place] + coded[place + 1 :])
            named = beside or _is_mostly_foreign(top, spelling)
            return True if named and top.lower() not in _EMPTY_BY_NAME else None
    odd = [
        plainly_stands_out(c, spelling) if spelling.spells(c[0]) else _own_symbols(c, spelling) > 0
        for c in columns
    ]
    if any(coded) and sum(map(max, odd, coded)) > 1 and not spelling.spells(first[0]):
        return True
    if len(columns) == 1:
        return None if odd[0] else False
    if is_truth(last[0]) and not (last[0].lower() == "y" and coded[-1]):
        return False
    # A label that no other row has is a sign only where every other class recurs.
    classes = Counter(map(str.lower, last[1:]))
    fresh = not set("".join(first[1:])).issuperset(first[0]) and len(classes) > 1
    return None if odd[0] or any(coded[1:]) or min(classes.values()) > 2 - fresh else False


def _may_be_name(cells: list[str]) -> bool:
    """pandas calls a column with no name `0`."""
    top, below = cells[0].lower(), set(map(str.lower, cells[1:]))
    if top in below:
        return False
    if is_truth(top) and all(map(is_truth, below)):
        return _above_codes(cells)
    return _is_name(top) or (top == "0" and not all(map(is_number, below)))


def _is_name(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not (
        cell in EMPTY_WORDS or is_number(cell) or list_items(cell) is not None
    )


def _above_codes(cells: list[str]) -> bool:
    """Whether a name stands above nothing but numbers, truth values or lists."""
    below = set(cells[1:]) - {"", *EMPTY_WORDS}
    if not below or not _is_name(cells[0]):
        return False
    if is_truth(cells[0]):  # `y` is a name above `1` or `True`, but not above `n`
        return len(cells[0]) == 1 and all(is_number(c) or (is_truth(c) and c[1:]) for c in below)
    return all(
        is_number(c) or is_truth(c) or c in ("+", "-") or list_items(c) is not None for c in below
    )


def _is_mostly_foreign(top: str, spelling: Spelling) -> bool:
    """A cell outside the alphabet is a name if most of it is, and may else be a mistyped word."""
    tokens = spelling.separator or any(len(symbol) > 1 for symbol in spelling.alphabet or ())
    parts = top.split((spelling.separator or "").strip() or None) if tokens else list(top)
    foreign = sum(not spelling.spells(part) for part in parts)
    return foreign == len(parts) or (foreign > 1 and 2 * foreign >= len(parts))


def _own_symbols(cells: list[str], spelling: Spelling) -> int:
    """How many symbols the first cell alone has, where no other cell is nearly so peculiar."""
    separator = spelling.separator
    words = [cell.split(separator.strip() or None) if separator else cell for cell in cells]
    top, total = set(words[0]), sum(map(len, words[1:]))
    if total < 4 or not (own := len(top.difference(*words[1:]))):
        return 0
    if any(map(str.isalpha, cells[0])) and not any(map(_is_name, cells[1:])) and len(top) > 1:
        return own
    rows_with = Counter(chain.from_iterable(map(set, words)))
    rival = max(sum(rows_with[symbol] == 1 for symbol in set(word)) for word in words[1:])
    telling = total >= 200 or (2 * own > len(top) and (own > 1 or len(cells) > 3))
    return own if telling and own > 2 * rival else 0
