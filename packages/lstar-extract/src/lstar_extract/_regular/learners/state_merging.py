"""Evidence-driven state merging in the red-blue frame, with a model of label noise.

The red states form a partial automaton, through which each word runs until it ends or meets an
undefined transition. Words that stop in the same state with the same rest to read share a node of
the folded prefix tree, and so should share a label. The busiest undefined transition is sent to the
state, old or new, under which the nodes' labels are likeliest. All targets are tried at once, so a
decision costs O(states x probes x length) in numpy.
"""

import math
from itertools import count

import numpy as np
from numpy.typing import NDArray

from ..._base.codes import Ints, flatten
from ..._base.sample import Sample
from ..._teacher.budget import Budget

_UNDEFINED = -1
# A decision looks at this many words at most: those with the least left to read, as only they are
# likely to meet another word.
_PROBES = 500
_STEPS_PER_TICK = 256


class StateMerger:
    """A position indexes the words laid end to end, each followed by an end mark."""

    def __init__(self, sample: Sample, num_symbols: int, budget: Budget) -> None:
        self._labels = sample.labels
        self._prior = np.log((np.bincount(sample.labels, minlength=2) + 1) / (len(sample) + 2))
        self._num_symbols = num_symbols
        self._budget = budget
        symbols, bounds = flatten([code + chr(num_symbols) for code in sample.codes])
        self._symbols = symbols.astype(np.intp)
        self._starts, self._ends = bounds[:-1], bounds[1:] - 1
        self._rests = self._number_rests()

    def merge(self, noise: float, max_states: int) -> Ints:
        """Return a [states, symbols] table, given the share of labels that may be wrong."""
        width = self._num_symbols + 1
        # The end mark's column stays undefined, and the spare row stands for a new state.
        table = np.full((max_states + 1, width), _UNDEFINED, dtype=np.intp)
        states, positions, size = np.zeros_like(self._starts), self._starts.copy(), 1
        while (waiting := positions < self._ends).any():
            self._budget.tick()
            edges = states * width + self._symbols[positions]
            edge = int(np.bincount(edges[waiting]).argmax())
            moving = np.flatnonzero(edges == edge)
            scores = self._evidence(table[: size + 1], edge, (states, positions), moving, noise)
            # A new state must repay the cost of describing it.
            scores[size] -= math.log(size + 1) if size < max_states else math.inf
            table.flat[edge] = target = int(scores.argmax())
            size = max(size, target + 1)
            states[moving], positions[moving] = self._advance(
                table, states[moving], positions[moving]
            )
        table = table[:size, :-1]
        return np.where(table == _UNDEFINED, np.arange(size)[:, None], table)

    def _number_rests(self) -> Ints:
        """Number what is left to read at each position, equal rests alike."""
        rests = np.zeros(len(self._symbols), dtype=np.intp)
        lengths, used = self._ends - self._starts, 1
        for distance in range(1, int(lengths.max(initial=0)) + 1):
            self._tick(distance)
            here = self._ends[lengths >= distance] - distance
            keys = rests[here + 1] * self._num_symbols + self._symbols[here]
            distinct, numbers = np.unique(keys, return_inverse=True)
            rests[here] = used + numbers
            used += len(distinct)
        return rests

    def _advance(
        self, table: Ints, states: Ints, positions: Ints, trials: tuple[int, Ints] | None = None
    ) -> tuple[Ints, Ints]:
        """Run words on until they stop; `trials` gives one transition a target for each word."""
        states, positions = states.copy(), positions.copy()
        live, flat = np.arange(len(states)), table.ravel()
        for step in count(1):
            if not len(live):
                break
            self._tick(step)
            edges = states[live] * table.shape[1] + self._symbols[positions[live]]
            targets = flat[edges]
            if trials is not None:
                targets = np.where(edges == trials[0], trials[1][live], targets)
            defined = targets != _UNDEFINED
            live = live[defined]
            states[live] = targets[defined]
            positions[live] += 1
        return states, positions

    def _tick(self, step: int) -> None:
        if step % _STEPS_PER_TICK == 0:
            self._budget.tick()

    def _evidence(
        self, table: Ints, edge: int, stops: tuple[Ints, Ints], moving: Ints, noise: float
    ) -> NDArray[np.float64]:
        """Return, for each target of `edge`, the log-likelihood of the moving words' labels."""
        states, positions = stops
        size, span = len(table), len(self._rests)
        staying = np.ones(len(states), dtype=bool)
        staying[moving] = False
        nodes, counts = self._tally((states * span + self._rests[positions])[staying], staying)
        left = self._ends[moving] - positions[moving]
        probes = np.tile(moving[np.argsort(left, kind="stable")[:_PROBES]], size)
        targets = np.repeat(np.arange(size), len(probes) // size)
        reached, at = self._advance(table, states[probes], positions[probes], (edge, targets))
        keys, added = self._tally((targets * size + reached) * span + self._rests[at], probes)
        trial, node = np.divmod(keys, size * span)
        place = np.searchsorted(nodes, node)
        met = np.append(nodes, -1)[place] == node
        before = np.zeros_like(added)
        before[met] = counts[place[met]]
        gains = self._likelihood(before + added, noise) - self._likelihood(before, noise)
        # Rounded, so that equal evidence ties exactly and goes to the oldest state.
        return np.bincount(trial, gains, size).astype(np.float64).round(6)

    def _tally(self, keys: Ints, words: Ints | NDArray[np.bool_]) -> tuple[Ints, Ints]:
        """Return the distinct keys, and the [keys, labels] counts of the words' labels."""
        distinct, group = np.unique(keys, return_inverse=True)
        width = len(self._prior)
        counts = np.bincount(group * width + self._labels[words], minlength=len(distinct) * width)
        return distinct, counts.reshape(-1, width)

    def _likelihood(self, counts: Ints, noise: float) -> NDArray[np.float64]:
        """Each node has one true label, which a word shows with probability 1 - noise."""
        wrong = math.log(max(noise, 1e-100) / (len(self._prior) - 1))
        by_label = np.ascontiguousarray(counts.T)
        logs = self._prior[:, None] + by_label * (math.log1p(-noise) - wrong)
        result: NDArray[np.float64] = np.logaddexp.reduce(logs) + by_label.sum(axis=0) * wrong
        return result
