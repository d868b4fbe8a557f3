"""Formats that open with the numbers of words and symbols: Abbadingo, PAutomaC and SPiCe.

Abbadingo's lines are `label length symbol...`, and the others' are `length symbol...`.
"""

import re

from .._errors import AutomatonError, brief
from .entries import Entry, Lines

_COUNTS = re.compile(r"\s*([0-9]{1,18})((?:\s+[0-9]{1,18}){0,3})(:\S*(?:\s+\S+)?)?\s*")
_NOT_COUNTS = "If every line is a word, say header=False (--no-header)."


def read_counted(lines: Lines) -> list[Entry] | None:
    """None if the file has no line of counts."""
    titles = next((i for i, (_, line) in enumerate(lines[:9]) if _COUNTS.fullmatch(line)), 0)
    header = _COUNTS.fullmatch(lines[titles][1])
    if header is None:
        return None
    (number, text), body = lines[titles], lines[titles + 1 :]
    promised, sizes = int(header[1]), list(map(int, header[2].split()))
    rows = [line.split() for _, line in body[:100]]
    # How many lines give their length first, and how many second.
    fits = [sum(_is_counted(row, place) for row in rows) for place in (0, 1)]
    counted, kept = 2 * max(fits) > len(rows), promised == len(body)
    long = any(len(row) > 2 for row in rows)
    if titles and not (kept and counted and long and sizes):
        return None
    if "\t" in text and not long:  # two columns, of words and labels
        return None
    # Bare binary words such as `1 0`, `0 1 1` could pass, but their first line counts 0 or 1.
    if promised <= 1 and not (kept and counted and sizes and (fits[1] or sizes[0] > 1)):
        return None
    if counted and len(sizes) == 1 and not header[3]:
        if fits[0] == fits[1]:
            raise AutomatonError(
                f"Below the counts on line {number}, each line may begin with a label "
                "(Abbadingo) or with its length (PAutomaC). Save the words as CSV."
            )
        return _entries(body, int(fits[1] > fits[0]), number, promised)
    symbols = {symbol for row in rows for symbol in row}
    if sizes:
        suspect = kept and (promised > 9 or len(symbols) <= sizes[0] or header[1] not in symbols)
    else:
        suspect = kept and not header[3] and not set("".join(symbols)).issuperset(header[1])
    if (counted and long and (kept or max(fits) > 3)) or (suspect and promised > 2):
        raise AutomatonError(
            f"Line {number}, {brief(text)}, looks like counts and not like a word, but this is not "
            "plain Abbadingo or PAutomaC: `words symbols`, and then `[label] length symbol...` on "
            f"each line. Correct the file, or remove the counts. {_NOT_COUNTS}"
        )
    return None


def _is_counted(row: list[str], place: int) -> bool:
    return row[place : place + 1] == [str(len(row) - place - 1)]


def _entries(body: Lines, place: int, header_line: int, promised: int) -> list[Entry]:
    """`place` is that of the length in a line. Abbadingo's label -1 means unknown."""
    entries = []
    for number, line in body:
        row = line.split()
        if not _is_counted(row, place):
            raise AutomatonError(
                f"Line {number}, {brief(line)}, should be {'a label, ' * place}a length and that "
                f"many symbols, since line {header_line} holds counts. {_NOT_COUNTS}"
            )
        label = row[0] if place and row[0] not in ("-1", "?") else None
        entries.append(Entry(number, tuple(row[place + 1 :]), label))
    if promised != len(entries):
        raise AutomatonError(
            f"Line {header_line} promises {promised} words, but {len(entries)} follow. The file "
            f"may be cut short; if not, correct the count. {_NOT_COUNTS}"
        )
    return entries
