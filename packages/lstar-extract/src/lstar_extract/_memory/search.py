"""Finding what to count or to push: the steps whose running sum says most about the label.

A stack's height is such a sum too, so one hill climb serves both.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations, pairwise, permutations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.codes import Ints, flatten
from .._base.sample import Sample
from .._teacher.budget import Budget
from .kernels import CELLS, cells_of, information
from .machine import NO_MARKER, Memory

_LARGEST_STEP = 4
_RATIOS = [(p, q) for p in range(1, 5) for q in range(1, 5) if math.gcd(p, q) == 1 and p * q <= 6]
_SYMBOLS_WITH_RATIOS, _SYMBOLS_LISTED = 10, 5
_CLIMBS = 3
_PAIRED = 100
_MOST_COUNTERS = 3
_LEAST_WORDS = 6
# About what it takes to say which counter or marker it is, among those that were tried.
_BITS_EACH = 10


class _Counter(NamedTuple):
    steps: Ints  # [phase, symbol]
    marker: int
    cells: NDArray[np.uint8]
    bits: float


def memories(sample: Sample, num_symbols: int, budget: Budget) -> list[Memory]:
    """Return the best of one, two and three counters, and the best stack, simplest first."""
    if num_symbols < 2 or len(np.unique(sample.labels)) < 2:
        return []
    search = _Search(sample, num_symbols, budget)
    found = [*search.counters(), *search.stack()]
    most = max((bits for _, bits in found), default=0)
    good = [memory for memory, bits in found if bits > most / 2]
    good.sort(key=lambda memory: memory.steps.shape[2])
    return [*_proportions(sample, num_symbols), *good]


def _proportions(sample: Sample, width: int) -> Iterator[Memory]:
    """Where many words of the rarer labels hold their symbols in one ratio, count for that.

    Near misses cannot show that aⁿbⁿcⁿdⁿ needs its third counter, since one edit upsets two.
    """
    rare = sample.rarer().codes
    counts = (Counter(code) for code in rare if code)
    ratios = Counter(tuple((s, n // math.gcd(*c.values())) for s, n in c.items()) for c in counts)
    for ratio, words in ratios.most_common(1):
        if 2 < len(ratio) <= _MOST_COUNTERS + 1 and words >= max(_LEAST_WORDS, len(rare) / 20):
            steps = np.zeros((2, width, len(ratio) - 1), np.intp)
            for counter, ((one, n), (other, m)) in enumerate(pairwise(ratio)):
                steps[:, [ord(one), ord(other)], counter] = np.array([m, -n]) // math.gcd(n, m)
            yield Memory(steps, NO_MARKER, False)


class _Search:
    def __init__(self, sample: Sample, num_symbols: int, budget: Budget) -> None:
        self._words, self._labels = flatten(sample.codes), sample.labels
        self._prior = np.bincount(sample.labels) / len(sample)
        self._width, self._budget = num_symbols, budget
        self._nothing = np.zeros(len(sample), np.intp)
        self._starts = _best_first(self._tried(np.array([row, row])) for row in self._rows())

    def counters(self) -> Iterator[tuple[Memory, float]]:
        climbed = [self._climbed(start, _LARGEST_STEP) for start in self._starts[:_CLIMBS]]
        pool = _best_first([*climbed, *self._starts])[:_PAIRED]
        # Alone, neither counter of aⁿbⁿcⁿ may say anything, so every pair is tried.
        teams: list[tuple[_Counter, ...]] = [(counter,) for counter in pool]
        best, bits = teams[0], pool[0].bits
        needed: float = _BITS_EACH
        for size in range(1, _MOST_COUNTERS + 1):
            if size > 1:
                joined = sorted(self._joined(teams, pool), key=lambda pair: -pair[1])
                (best, bits), teams = joined[0], [team for team, _ in joined[:_CLIMBS]]
            if bits > needed:
                steps = np.stack([self._upright(counter) for counter in best], axis=2)
                yield Memory(steps // np.gcd.reduce(steps, axis=(0, 1)), NO_MARKER, False), bits
            needed = max(needed, 1.05 * bits) + _BITS_EACH

    def stack(self) -> Iterator[tuple[Memory, float]]:
        units = [start for start in self._starts if np.abs(start.steps).max() == 1][:_CLIMBS]
        marked = []
        for marker in range(self._width):
            steps = np.outer([1, -1], np.arange(self._width) != marker)
            marked.append(self._tried(steps, marker))
        climbed = [self._climbed(start, 1) for start in [*units, *_best_first(marked)[:_CLIMBS]]]
        # The phase alone says whether the marker has occurred, which needs no stack.
        best = max(climbed, key=lambda c: c.bits - _BITS_EACH * (c.marker != NO_MARKER))
        plain = _best_first(c for c in climbed if c.marker == NO_MARKER)[0]
        for counter in [plain, best] if best is not plain else [plain]:
            if counter.bits > _BITS_EACH:
                yield Memory(self._upright(counter)[:, :, None], counter.marker, True), counter.bits

    def _rows(self) -> Iterator[Ints]:
        """The simplest counters come first, and so win ties."""
        eye = np.eye(self._width, dtype=np.intp)
        for up, down in _RATIOS if self._width <= _SYMBOLS_WITH_RATIOS else [(1, 1)]:
            yield from (up * one - down * other for one, other in combinations(eye, 2))
        # A weighted vote shows in a linear fit to the symbols' counts.
        (flat, bounds), counts = self._words, np.zeros((len(self._labels), self._width))
        np.add.at(counts, (np.repeat(np.arange(len(counts)), np.diff(bounds)), flat), 1)
        signs = np.where(self._labels == self._prior.argmax(), 1, -1)
        fit = np.linalg.lstsq(counts, signs)[0]
        for largest in range(1, _LARGEST_STEP + 1):
            row = np.round(fit * largest / max(np.abs(fit).max(), 1e-9)).astype(np.intp)
            yield from [row] * bool(row.min() < 0 < row.max())
        for units in product((1, 0, -1), repeat=self._width * (self._width <= _SYMBOLS_LISTED)):
            moving = [step for step in units if step]
            if len(moving) > 2 and moving[0] == 1 and -1 in moving:
                yield np.array(units)

    def _tried(self, steps: Ints, marker: int = NO_MARKER) -> _Counter:
        self._budget.tick()
        cells = cells_of(steps, marker, *self._words)
        bits = information(self._nothing, cells, self._labels, self._prior)
        return _Counter(steps, marker, cells, bits)

    def _climbed(self, counter: _Counter, largest: int) -> _Counter:
        while True:
            moves = (m for m in self._moves(counter, largest) if m.min() < 0 < m.max())
            best = max((self._tried(m, counter.marker) for m in moves), key=_bits, default=counter)
            if best.bits <= 1.01 * counter.bits + 2:
                return counter
            counter = best

    def _moves(self, counter: _Counter, largest: int) -> Iterator[Ints]:
        """Change one symbol's step, or move two against each other."""
        phases = [slice(2)] if counter.marker == NO_MARKER else [slice(2), slice(1), slice(1, 2)]
        changes = [([s], [v]) for s in range(self._width) for v in range(-largest, largest + 1)]
        pairs = map(list, permutations(range(self._width), 2))
        changes += [(pair, (counter.steps[0, pair] + [1, -1]).tolist()) for pair in pairs]
        for phase, (symbols, values) in product(phases, changes):
            steps = counter.steps.copy()
            steps[phase, symbols] = values
            if np.abs(steps).max() <= largest and counter.marker not in symbols:
                yield steps

    def _joined(
        self, teams: list[tuple[_Counter, ...]], pool: list[_Counter]
    ) -> Iterator[tuple[tuple[_Counter, ...], float]]:
        for team in teams:
            self._budget.tick()
            cells = np.ravel_multi_index([counter.cells for counter in team], [CELLS] * len(team))
            known = np.unique(cells, return_inverse=True)[1]
            for counter in pool:
                bits = information(known, counter.cells, self._labels, self._prior)
                # Of two teams that tell the same words apart, the one with smaller steps is better.
                yield (*team, counter), bits - sum(np.abs(c.steps).sum() for c in (*team, counter))

    def _upright(self, counter: _Counter) -> Ints:
        """Turn the counter so that the words of some label go below zero as seldom as can be."""
        sizes = np.maximum(np.bincount(self._labels), 1)
        below, above = (
            (np.bincount(self._labels, counter.cells & bit > 0) / sizes)[self._prior > 0].min()
            for bit in (1, 2)
        )
        return -counter.steps if below > above else counter.steps


def _bits(counter: _Counter) -> float:
    return counter.bits


def _best_first(counters: Iterable[_Counter]) -> list[_Counter]:
    return sorted(counters, key=_bits, reverse=True)
