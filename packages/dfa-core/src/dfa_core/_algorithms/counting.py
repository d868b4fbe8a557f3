"""Count the accepted words of one length exactly, and find a word from its rank among them.

Counts are int64 while they fit and Python integers beyond, so sampling by rank is exactly uniform
at any length. Only states reachable at a step are counted there: O(length * reached transitions).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._limits import COUNT_BYTES, COUNT_WORK
from .._types import Ints, Mask

_Counts = NDArray[Any]
_INT64_END = 2**63
_WIDE, _MOST_TALLIES = 16, 30_000_000
_LONG = 1000  # steps, after which the work that is left is estimated
_SMALL_SUM, _BIG_SUM = 20, 150  # what one addition costs besides its digits, in bytes


class _Step:
    """The table from one layer's states to the next one's, [states, symbols].

    With far more symbols than successors, it counts the symbols that lead to each successor, so
    that big integers are added for each successor and not for each symbol.
    """

    def __init__(self, table: Ints, successors: int) -> None:
        self.table, self._before = table, None
        if table.shape[1] > _WIDE * successors and table.size * successors <= _MOST_TALLIES:
            leads = np.pad(table, ((0, 0), (1, 0)), constant_values=-1)[..., None]
            self._before = (leads == np.arange(successors)).cumsum(axis=1, dtype=np.int32)
        self.cost = table.size if self._before is None else len(table) * successors
        self.nbytes = table.nbytes + (0 if self._before is None else self._before.nbytes)

    def totals(self, counts: _Counts) -> _Counts:
        """The paths from each state, given those from each successor."""
        if self._before is None:
            return np.asarray(counts[self.table].sum(axis=1))
        return np.asarray(self._before[:, -1].astype(counts.dtype) @ counts)

    def paths_before(self, counts: _Counts, states: Ints) -> Callable[[Ints], _Counts]:
        """From a symbol for each of the states to the paths that begin with an earlier symbol."""
        if (before := self._before) is not None:
            return lambda symbols: before[states, symbols].astype(counts.dtype) @ counts
        branches = counts[self.table]
        starts = branches.cumsum(axis=1) - branches
        return lambda symbols: starts[states, symbols]


def _unroll(table: Ints, start: int, length: int) -> tuple[list[_Step], Ints]:
    """Each step, over the states that can be reached by then; and the last states."""
    known: dict[bytes, tuple[Ints, _Step]] = {}
    layer, steps, held = np.array([start]), list[_Step](), 0
    COUNT_BYTES.check(8 * length, "Counting words of this length")
    while len(steps) < length:
        key = layer.tobytes()
        if key not in known:
            following, places = np.unique(table[layer], return_inverse=True)
            step = _Step(places.reshape(len(layer), table.shape[1]), len(following))
            known[key] = following, step
            held += step.nbytes + 2 * following.nbytes
            COUNT_BYTES.check(held, "Counting words of this length")
        following, step = known[key]
        if len(steps) == _LONG:
            COUNT_WORK.check(_SMALL_SUM * step.cost * (length - _LONG), "Counting such long words")
        layer = following
        steps.append(step)
    return steps, layer


def _counts_backwards(steps: list[_Step], accepted: Mask) -> Iterator[_Counts]:
    """Long words are refused as soon as the growth of the counts shows the work that is left."""
    counts: _Counts = accepted.astype(np.int64)
    yield counts
    bits = 0
    for done, step in enumerate(reversed(steps), 1):
        width = step.table.shape[1]
        if counts.dtype != object and int(counts.max(initial=0)) * width >= _INT64_END:
            counts = counts.astype(object)
        counts = step.totals(counts)
        if done % _LONG == 0 and counts.dtype == object:
            left, earlier, bits = len(steps) - done, bits, counts.max().bit_length()
            mean = (bits + max(0, bits - earlier) * left // (2 * _LONG)) // 8
            COUNT_WORK.check(left * step.cost * (_BIG_SUM + mean), "Counting such long words")
        yield counts


def count_words(table: Ints, accepting: Mask, start: int, length: int) -> int:
    steps, last = _unroll(table, start, length)
    for counts in _counts_backwards(steps, accepting[last]):
        total = counts[:1]
    return int(total[0])


class RankedWords:
    """The accepted words of one length, in the alphabet's order."""

    def __init__(self, table: Ints, accepting: Mask, start: int, length: int) -> None:
        self._steps, last = _unroll(table, start, length)
        self._counts: list[_Counts] = []
        held = 0
        for counts in _counts_backwards(self._steps, accepting[last]):
            each = 40 + counts.max().bit_length() // 8 if counts.dtype == object else 8
            held += each * len(counts)
            COUNT_BYTES.check(held, "Ranking words of this length")
            self._counts.append(counts)
        self._counts.reverse()
        self.total = int(self._counts[0][0])

    def at(self, ranks: list[int]) -> Ints:
        """The words of these ranks, as [word, length]."""
        left = np.array(ranks, self._counts[0].dtype)
        words = np.empty((len(ranks), len(self._steps)), np.int64)
        states = np.zeros(len(ranks), np.int64)
        for place, step in enumerate(self._steps):
            # The branches may each fit int64 where their sums do not.
            wide = self._counts[place].dtype
            left = left.astype(wide, copy=False)
            before = step.paths_before(self._counts[place + 1].astype(wide, copy=False), states)
            symbols, last = np.zeros(len(ranks), np.int64), step.table.shape[1] - 1
            for bit in reversed(range(last.bit_length())):  # the last that starts within the rank
                trial = np.minimum(symbols + (1 << bit), last)
                symbols = np.where(before(trial) <= left, trial, symbols)
            left = left - before(symbols)
            words[:, place], states = symbols, step.table[states, symbols]
        return words

    def random_ranks(self, count: int, distinct: bool, rng: np.random.Generator) -> list[int]:
        ranks: list[int] = []
        if self.total < _INT64_END:
            ranks = rng.choice(self.total, count, replace=not distinct).tolist()
        bits = self.total.bit_length()
        size = (bits + 7) // 8
        while len(ranks) < count:
            noise = rng.bytes(size * (count - len(ranks)))
            draws = (int.from_bytes(noise[i : i + size]) for i in range(0, len(noise), size))
            ranks += [rank for draw in draws if (rank := draw >> (8 * size - bits)) < self.total]
            if distinct:
                ranks = list(dict.fromkeys(ranks))
        return ranks
