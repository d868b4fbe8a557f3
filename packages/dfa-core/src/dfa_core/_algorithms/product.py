"""The reachable part of the product of two tables over one alphabet."""

import numpy as np

from .._limits import STATES, TRANSITIONS
from .._types import Ints
from .search import breadth_first, renumber

_DENSE = 1 << 22  # transitions up to which building every pair beats a dict of the reached ones


def product(left: Ints, right: Ints, starts: tuple[int, int]) -> tuple[Ints, Ints, Ints]:
    """The product's table, which starts at 0, and each of its states' left and right halves."""
    size, width = right.shape
    start = starts[0] * size + starts[1]
    if len(left) * size * max(width, 1) <= _DENSE:
        table = (left[:, None] * size + right).reshape(len(left) * size, width)
        pairs = breadth_first(table, start).order
        return renumber(table, pairs), pairs // size, pairs % size
    lefts, rights = (left * size).ravel().data, right.ravel().data
    queue, numbers, cells = [start], {start: 0}, []
    for pair in queue:
        p, q = pair // size * width, pair % size * width
        for symbol in range(width):
            target = lefts[p + symbol] + rights[q + symbol]
            number = numbers.setdefault(target, len(queue))
            if number == len(queue):
                queue.append(target)
            cells.append(number)
        STATES.check(len(queue), "The product automaton")
        TRANSITIONS.check(len(cells), "The product automaton")
    pairs = np.array(queue)
    return np.array(cells, np.int64).reshape(len(queue), width), pairs // size, pairs % size
