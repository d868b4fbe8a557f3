"""Formats that open with the numbers of words and symbols: Abbadingo, PAutomaC and SPiCe.

Abbadingo's lines are `label length symbol...`, and the others' are `length symbol...`.
"""

import re

from .._errors import AutomatonError, brief
from .entries import Entry, Lines

_COUNTS = re.compile(r"\s*(0|[1-9][0-9]{0,17})((?:\s+[0-9]{1,18}){0,3})(:\S*(?:\s+\S+)?)?\s*")


def read_counted(lines: Lines) -> list[Entry] | None:
    """None if the file has no line of counts."""
    top = next((i for i, (_, line) in enumerate(lines[:9]) if _COUNTS.fullmatch(line)), 0)
    (number, text), rows = lines[top], [(n, line.split()) for n, line in lines[top + 1 :]]
    counts, long = _COUNTS.fullmatch(text), any(len(row) > 2 for _, row in rows)
    if counts is None or ("\t" in text and not long):  # the latter has words and labels
        return None
    promised, sizes = int(counts[1]), counts[2].split()
    # The lines that do not give their length first, and those that do not give it second.
    wrong = [[n for n, row in rows if row[i : i + 1] != [str(len(row) - i - 1)]] for i in (0, 1)]
    place = int(len(wrong[1]) < len(wrong[0]))
    counted, kept = 2 * len(wrong[place]) < len(rows), promised == len(rows)
    # Binary words such as `1 0` and `0 1 1` could pass, but their first line counts 0 or 1.
    if top or promised < 2:
        is_counts = counted and kept and sizes and (long or sizes[0] not in "01")
    else:
        alone = not any(set(counts[1]) <= set("".join(row)) for _, row in rows)
        is_counts = (counted and (sizes or long)) or (kept and promised > 2 and (sizes or alone))
    if not is_counts:
        return None
    if len(sizes) != 1 or counts[3] or len(wrong[0]) == len(wrong[1]):
        fault = "is not plainly Abbadingo or PAutomaC"
    elif wrong[place]:
        fault = f"calls for {'a label, ' * place}a length and that many symbols on each line"
        fault += f". Line {wrong[place][0]} differs"
    elif not kept:
        fault = f"promises {promised} words, but {len(rows)} follow"
    else:  # Abbadingo's label -1 means unknown
        return [
            Entry(
                n, tuple(row[place + 1 :]), row[0] if place and row[0] not in ("-1", "?") else None
            )
            for n, row in rows
        ]
    raise AutomatonError(
        f"Line {number}, {brief(text)}, seems to count words and symbols. The file {fault}. "
        "Correct the file. If every line is a word, say header=False (--no-header)."
    )
