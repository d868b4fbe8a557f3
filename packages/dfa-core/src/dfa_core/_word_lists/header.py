"""Find a table's header, below any titles. A row that may be a header or a word is refused."""

from collections import Counter
from itertools import chain

from .._errors import AutomatonError, brief
from .entries import (
    LABEL_NAMES,
    WORD_NAMES,
    Layout,
    Row,
    are_classes,
    column,
    counts_up,
    is_code,
    is_truth,
    plain_name,
)
from .symbols import Spelling

# Truth values that are names too, in a column that lacks their opposites.
_OPPOSITES = {"y": "n", "accept": "reject", "accepted": "rejected"}


def find_header(rows: list[Row], mark: str, layout: Layout, spelling: Spelling) -> int | None:
    """The header's place among the rows, if there is one."""
    filled = ([cell.strip().lower() for cell in cells[1:] if cell.strip()] for _, cells in rows)
    ends = {place: cells[-1] for place, cells in enumerate(filled) if cells}
    verdict: bool | None = True
    wide = len(rows) - 1 in ends or 2 * len(ends) > len(rows)
    if (place := layout.named_row(rows)) is None and wide:
        # A title may hold the delimiter, so the last name above the truth values goes first.
        seen = set(ends.values())
        names = [i for i, end in ends.items() if not _is_value(end, seen)] or [0]
        truths = [i for i, end in ends.items() if is_truth(end) and i not in names] or [-1]
        place = names[-1] if min(ends) < names[-1] < min(truths[0], 9) else min(ends)
        apart = place == min(ends) or rows[place][0] > rows[place - 1][0] + 1
        verdict = _names_columns(rows[place:], mark, spelling) if apart else None
    elif place is None:
        place, verdict = _names_a_list(column(rows, 0), mark, spelling)
    # What stands above is no title if it has a label like those below.
    above = ends.get(place - 1, "")
    if verdict is None or (verdict and (is_truth(above) or [*ends.values()].count(above) > 1)):
        verdict = layout.header
    if verdict is None:
        raise AutomatonError(
            f"Line {rows[place][0]}, {brief(rows[place][1])}, may be a header or a word. Say which "
            "with header=True or header=False (--header or --no-header). Remove any title, "
            "and give the separator if one stands between the symbols."
        )
    return place if verdict or layout.header else None


def _names_columns(rows: list[Row], mark: str, spelling: Spelling) -> bool | None:
    """Whether the first row of several columns is a header; None where it may be."""
    rows = [rows[0], *(row for row in rows if row[1] != rows[0][1])]  # a header may be repeated
    every = ([cell.strip() for cell in column(rows, i)] for i in range(min(len(rows[0][1]), 50)))
    columns = [cells for cells in every if any(cells)]
    if len(rows) < 2 or not columns:
        return False if any(_is_value(cell.lower(), set()) for cell in rows[0][1]) else None
    tops, first, label = [cells[0] for cells in columns], columns[0], columns[-1][0].lower()
    labels, foreign = {cell.lower() for cell in columns[-1][1:]}, spelling.is_foreign(first)
    coded = [any(cells[1:]) and all(map(is_code, filter(None, cells[1:]))) for cells in columns]
    if not tops[0] and counts_up(first[1:]) and (tops[2:] or not are_classes(columns[-1], [])):
        return True  # a data frame's index
    if tops[-2:] == ["0", "1"] and not any(tops[:-2]) and mark != ":" and first[1:3] != ["1", "00"]:
        return True if foreign and len(rows) > 3 else None  # pandas' names for unnamed columns
    if label in labels or (_is_value(label, labels) and any(map(is_code, labels))):
        return None if label == "y" and foreign else False
    if values := [i for i, top in enumerate(tops) if _is_value(top.lower(), labels)]:
        return False if coded[values[0]] and (len(tops) > 2 or spelling.is_like(first)) else None
    beside_codes = (sum(coded) > coded[i] and spelling.is_foreign(c) for i, c in enumerate(columns))
    if {*map(plain_name, tops)} & {*WORD_NAMES, *LABEL_NAMES[:3]} or any(beside_codes):
        return True
    if any(spelling.is_name(cells[0]) and spelling.spelled(cells[1:]) for cells in columns):
        return True
    return False if spelling.is_like(first) and len(label) > 1 and not coded[-1] else None


def _is_value(cell: str, others: set[str]) -> bool:
    return _OPPOSITES[cell] in others if cell in _OPPOSITES else is_code(cell)


def _names_a_list(cells: list[str], mark: str, spelling: Spelling) -> tuple[int, bool | None]:
    """The place of what may be the header of a single column, and whether it is."""
    for place, top in reversed([*enumerate(cells[:9])]):
        below = [cell for cell in cells[place:] if cell != top]
        named = plain_name(top) in WORD_NAMES and top not in cells[:place]
        if named and (place == 0 or _stands_out([top, *below], spelling)):
            foreign = all(spelling.is_foreign([cell, *below]) for cell in cells[: place + 1])
            return place, foreign or (not place and mark != "" and not spelling.spells(top)) or None
    if spelling.alphabet is None:
        return 0, None if _stands_out(cells, spelling) else False
    return 0, mark != "" and spelling.is_name(cells[0]) and spelling.spelled(cells[1:])


def _stands_out(cells: list[str], spelling: Spelling) -> bool:
    """Whether the first cell is a name above numbers, or has far more symbols of its own."""
    if len(cells) < 2 or not spelling.is_name(cells[0]):
        return False
    words = [spelling.symbols_in([cell]) for cell in cells]
    holders = Counter(chain.from_iterable(words))
    own, *others = (sum(holders[symbol] == 1 for symbol in word) for word in words)
    return "".join(cells[1:]).isdigit() or (len(cells) > 2 and own > 2 * max(others))
