"""The prefix tree of a set of words, in O(symbols)."""

from itertools import islice

import numpy as np

from .._limits import TRANSITIONS
from .._types import Ints
from .closures import Acceptor


def prefix_tree(symbols: Ints, lengths: Ints, width: int) -> Acceptor:
    """`symbols` holds the words end to end. The last state is dead."""
    children: dict[int, int] = {}
    stream, ends = iter(symbols.tolist()), []
    for length in lengths.tolist():
        state = 0
        for symbol in islice(stream, length):
            state = children.setdefault(state * width + symbol, len(children) + 1)
        ends.append(state)
        TRANSITIONS.check(len(children) * width, "The words' prefix tree")
    dead = len(children) + 1
    table, accepting = np.full((dead + 1, width), dead), np.zeros(dead + 1, np.bool_)
    table.ravel()[list(children)] = np.arange(1, dead)
    accepting[ends] = True
    return Acceptor(table, accepting)
