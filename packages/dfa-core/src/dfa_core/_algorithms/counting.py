"""Count the accepted words of one length exactly, and find a word from its rank among them.

Counts are int64 while they fit and Python integers beyond, so sampling by rank is exactly uniform
at any length. Only states reachable at a step are counted there: O(length * reached transitions).
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._limits import COUNT_BYTES
from .._types import Ints, Mask

_Counts = NDArray[Any]
_INT64_END = 2**63


def _unroll(table: Ints, start: int, length: int) -> tuple[list[Ints], Ints]:
    """For each step, the table from that step's states to the next one's; and the last states."""
    known: dict[bytes, tuple[Ints, Ints]] = {}
    layer, steps, held = np.array([start]), [], 0
    COUNT_BYTES.check(8 * length, "Counting words of this length")
    for _ in range(length):
        key = layer.tobytes()
        if key not in known:
            following, step = np.unique(table[layer], return_inverse=True)
            known[key] = following, step.reshape(len(layer), table.shape[1])
            held += step.nbytes + 2 * following.nbytes
            COUNT_BYTES.check(held, "Counting words of this length")
        layer, step = known[key]
        steps.append(step)
    return steps, layer


def _counts_backwards(steps: list[Ints], accepted: Mask) -> Iterator[_Counts]:
    counts: _Counts = accepted.astype(np.int64)
    yield counts
    for step in reversed(steps):
        if counts.dtype != object and int(counts.max(initial=0)) * step.shape[1] >= _INT64_END:
            counts = counts.astype(object)
        counts = counts[step].sum(axis=1)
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
            branches = self._counts[place + 1][step].astype(wide, copy=False)
            ends = branches.cumsum(axis=1)
            symbols = (ends[states, :-1] <= left[:, None]).sum(axis=1)
            left = left - (ends - branches)[states, symbols]
            words[:, place], states = symbols, step[states, symbols]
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
