"""What a column holds, judged by its cells: words, classes, or numbers of rows."""

import re
from collections import Counter

from .entries import is_number, is_truth, plain_number
from .layout import Row
from .symbols import Spelling

_SAMPLE = 200  # cells


def column(rows: list[Row], place: int) -> list[str]:
    return [cells[place] if place < len(cells) else "" for _, cells in rows]


def mostly_spelled(cells: list[str], spelling: Spelling) -> bool:
    """Whether the alphabet shows these to be words. Labels such as `0` and `1` prove nothing."""
    sample = [cell for cell in cells[:_SAMPLE] if cell.strip()]
    return 2 * sum(map(spelling.spells, sample)) > len(sample) and not all(map(is_truth, sample))


def counts_up(cells: list[str]) -> bool:
    """Whether the cells number three or more rows, from 0 or from 1."""
    start = int(cells[:1] != ["0"])
    return len(cells) > 2 and all(cell.strip() == str(n) for n, cell in enumerate(cells, start))


def is_index(columns: list[list[str]], spelling: Spelling) -> bool:
    """Whether the first column is a data frame's index: no name, and then distinct numbers."""
    (top, *numbers), (name, *cells) = columns[:2]
    plain = all(re.fullmatch("0|[1-9][0-9]*", number) for number in numbers)
    if top or not name or not plain or len(set(numbers)) < len(numbers):
        return False
    if len(columns) > 2:
        return all(cells[0] for cells in columns[2:])
    # Otherwise the first row may be the empty word and its label.
    if spelling.alphabet is not None:
        return mostly_spelled(cells, spelling) and not all(map(spelling.spells, numbers))
    if name == "0" and not any(is_number(cell) or is_truth(cell) for cell in cells):
        return True
    return counts_up(numbers) and not are_classes([name, *cells], ["", *numbers])


def are_classes(labels: list[str], words: list[str]) -> bool:
    """Whether a column that nothing names as labels is plainly no count, length, id or score."""
    counts = Counter(map(plain_number, labels))
    del counts[""]  # refused later, with its line
    rows, coded = counts.total(), [text for text in counts if is_number(text)]
    if all(map(is_truth, counts)):
        return True
    if len(coded) < len(counts):
        if len(counts) < 3 or 5 * len(counts) <= 4 * rows:
            return True
        return rows < 6 and not _are_ids(labels) and not _are_ids(words)
    lengths = [str(len(word.split() if " " in word.strip() else word.strip())) for word in words]
    if len(counts) > 2 and lengths == list(map(plain_number, labels)):
        return False
    if not all(re.fullmatch("0|-?[1-9][0-9]{0,8}", text) for text in coded):
        return min(counts.values()) > 1
    values = sorted(map(int, coded))
    if values[0] <= 0:  # no count of words that were seen
        ids = values == list(range(rows))
        return not ids and (values[-1] < 10 or 2 * len(counts) <= rows)
    # Counts thin out, with most words seen once, whereas every class recurs.
    thinning = len(values) > 2 and 2 * counts["1"] > rows
    return min(counts.values()) > 1 and not thinning


def _are_ids(cells: list[str]) -> bool:
    """Whether the cells differ only in their numbers, as `w1` and `w2` do; binary words aside."""
    stems = {re.sub("[0-9]+", "0", cell.strip()) for cell in cells if cell.strip()}
    return len(stems) == 1 and re.search("[2-9]", "".join(cells)) is not None
