"""The reachable part of the product of two tables over one alphabet."""

from itertools import filterfalse

import numpy as np

from .._limits import STATES, TRANSITIONS
from .._types import Ints
from .search import breadth_first, renumber

_DENSE = 1 << 22  # transitions up to which building every pair beats a search
_FEW, _MANY = 200, 100_000  # transitions in one step of the search


def product(left: Ints, right: Ints, starts: tuple[int, int]) -> tuple[Ints, Ints, Ints]:
    """The product's table, which starts at 0, and each of its states' left and right halves."""
    size, width = right.shape
    start = starts[0] * size + starts[1]
    if len(left) * size * max(width, 1) <= _DENSE:
        table = (left[:, None] * size + right).reshape(len(left) * size, width)
        pairs = breadth_first(table, start).order
        return renumber(table, pairs), pairs // size, pairs % size
    pairs = _reached(left * size, right, start)
    by_value = np.argsort(pairs)
    targets = left[pairs // size] * size + right[pairs % size]
    return by_value[np.searchsorted(pairs[by_value], targets)], pairs // size, pairs % size


def _reached(scaled: Ints, right: Ints, start: int) -> Ints:
    """The pairs in breadth-first order: many at a time while many wait, and else one by one."""
    size, width = right.shape
    lefts, rights, symbols = scaled.ravel().data, right.ravel().data, range(width)
    most = min(STATES.most, TRANSITIONS.most // max(width, 1))
    queue, seen, done = [start], {start}, 0
    while done < len(queue) <= most:
        if (len(queue) - done) * width > _FEW:
            pairs = np.array(queue[done : done + max(1, _MANY // width)])
            targets = (scaled[pairs // size] + right[pairs % size]).ravel()
            firsts = targets[np.sort(np.unique(targets, return_index=True)[1])].tolist()
            new = list(filterfalse(seen.__contains__, firsts))
            queue += new
            seen.update(new)
            done += len(pairs)
            continue
        pair = queue[done]
        p, q, done = pair // size * width, pair % size * width, done + 1
        for symbol in symbols:
            if (target := lefts[p + symbol] + rights[q + symbol]) not in seen:
                seen.add(target)
                queue.append(target)
    STATES.check(len(queue), "The product automaton")
    TRANSITIONS.check(len(queue) * width, "The product automaton")
    return np.array(queue)
