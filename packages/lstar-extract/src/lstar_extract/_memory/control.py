"""Learning the finite control of a given memory, with the passive learner on tagged words.

Machines are judged by description length, which also decides where the control looks at the memory.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from .._base.codes import Ints, from_indices
from .._base.hypothesis import Hypothesis
from .._base.sample import Sample
from .._course.fidelity import error_bits
from .._course.frontier import Marks
from .._regular.learners.passive import PassiveLearner
from .._teacher.budget import Budget
from .machine import Machine, Memory

_MERGED_STATES = 12
_SIZES = (2, 3, 4, 5, 6)
_PATIENCE = 3
_SIMPLIFIED = 2
_MOST_WORDS = 1000
_LEAST_MIXED = 4


class Control:
    """Fits and judges machines of one memory on one sample."""

    def __init__(self, memory: Memory, sample: Sample, budget: Budget) -> None:
        self._memory, self._sample, self._budget = memory, sample, budget
        self._trace, self._width = memory.trace(sample.codes), memory.steps.shape[1]
        self._num_labels = max(2, int(sample.labels.max()) + 1)

    def bits(self, machine: Machine) -> float:
        """Return the bits that spell out the machine and its errors."""
        errors = int(np.count_nonzero(self._wrong(machine)))
        labels = self._num_labels
        return machine.bits(labels) + error_bits(len(self._sample), errors, labels)

    def glancing(self, rng: np.random.Generator) -> Machine:
        """Fit a control that needs the memory only at the end of the word, or to fall into a trap.

        Many do, and they are far easier to learn than one that watches the memory throughout.
        """
        plain = self._labelled(np.zeros((1, self._memory.num_views, self._width), np.intp))
        best = self._best([plain, *map(self._labelled, self._blocks())])
        if self._wrong(best).any():
            best = self._best([best, *self._learned(rng, watching=False)])
        if self._wrong(best).any():
            best = self._best([best, *map(self._trapping, dict.fromkeys([plain, best]))])
        return best

    def watching(self, rng: np.random.Generator) -> list[Machine]:
        return [self._best([machine]) for machine in self._learned(rng, watching=True)]

    def _wrong(self, machine: Machine) -> Marks:
        wrong: Marks = machine.read(self._trace) != self._sample.labels
        return wrong

    def _learned(self, rng: np.random.Generator, *, watching: bool) -> list[Machine]:
        tried = sorted(map(self._labelled, self._tables(watching, rng)), key=self.bits)
        return list(map(self._simplified, tried[:_SIMPLIFIED]))

    def _best(self, machines: list[Machine]) -> Machine:
        """A single word may have a label of its own only where no other word looks like noise."""
        best = min(machines, key=lambda machine: (machine.is_blind, self.bits(machine)))
        exact = self._labelled(best.table, lead=1)
        return best if self._wrong(exact).any() else exact

    def _blocks(self) -> Iterator[Ints]:
        """Hold the runs of symbols to the order that is commonest under the rarer labels.

        With one member of each length, wrong labels can outnumber them and mislead any search.
        """
        rare = self._sample.rarer().codes
        orders = Counter("".join(letter for letter, _ in groupby(code)) for code in rare if code)
        for order, _ in orders.most_common(1):
            if (size := len(order)) < max(_SIZES):
                rows = [
                    [order.find(chr(s), q) for s in range(self._width)] for q in range(size + 1)
                ]
                yield np.repeat(np.mod(rows, size + 1)[:, None], self._memory.num_views, axis=1)

    def _trapping(self, machine: Machine) -> Machine:
        """Add a state that is never left, and send there the transitions that gain most by it."""
        trap = machine.num_states
        machine = self._labelled(
            np.pad(machine.table, [(0, 1), (0, 0), (0, 0)], constant_values=trap)
        )

        def with_trap(cell: int) -> Machine:
            table = machine.table.copy()
            table.flat[cell] = trap
            return self._labelled(table)

        used = np.flatnonzero(self._traffic(machine.table)).tolist()
        for cell in sorted(used, key=lambda cell: self.bits(with_trap(cell))):
            machine = min(machine, with_trap(cell), key=self.bits)
        return self._simplified(machine)

    def _tables(self, watching: bool, rng: np.random.Generator) -> Iterator[Ints]:
        """Learn from the words whose last view leaves their label most in doubt."""
        trace, labels, views = self._trace, self._sample.labels, self._memory.num_views
        counts = self._counts(trace.views, views)
        others = counts.sum(axis=1) - counts.max(axis=1)
        doubt = others / (counts.sum(axis=1) + 5 * _LEAST_MIXED)
        mixed = doubt >= doubt.max() / 3
        rows = np.flatnonzero(mixed[trace.views])
        rarity = np.bincount(labels[rows])[labels[rows]]
        rows = rows[np.argsort(rng.random(len(rows)) * rarity)[:_MOST_WORDS]]
        tags = trace.tags if watching else trace.tags % self._width
        # Where there are several such views, a last tag tells the control which it is.
        ends = (views * self._width + trace.views[:, None])[:, : int(mixed.sum() > 1)]
        words = [np.append(tags[trace.bounds[r] : trace.bounds[r + 1]], ends[r]) for r in rows]
        used, symbols = np.unique(np.concatenate(words), return_inverse=True)
        if not len(used):
            return
        tagged = Sample(from_indices(symbols, np.array(list(map(len, words)))), labels[rows])
        found: dict[int, Hypothesis] = {}
        learner = PassiveLearner(
            tagged, len(used), self._budget, rng, lambda h: found.update({h.num_states: h})
        )
        learner.merge(_MERGED_STATES)
        for size in _SIZES:
            learner.improve(size, _PATIENCE)
        inner = used < views * self._width
        for size, hypothesis in found.items():
            table = np.repeat(np.arange(size)[:, None], views * self._width, axis=1)
            table[:, used[inner]] = hypothesis.transitions[:, inner]
            cube = table.reshape(size, views, self._width)
            yield self._filled(cube) if watching else np.repeat(cube[:, :1], views, axis=1)

    def _traffic(self, table: Ints) -> Ints:
        """Return how often each transition is taken."""
        flat, trace = table.reshape(len(table), -1), self._trace
        traffic, lengths = np.zeros(flat.shape, np.intp), np.diff(trace.bounds)
        words, states = np.arange(len(lengths)), np.zeros(len(lengths), np.intp)
        for step in range(lengths.max()):
            words, states = words[lengths[words] > step], states[lengths[words] > step]
            tags = trace.tags[trace.bounds[words] + step]
            np.add.at(traffic, (states, tags), 1)
            states = flat[states, tags]
        return traffic.reshape(table.shape)

    def _filled(self, table: Ints) -> Ints:
        """Give each transition that no word takes the target that its symbol has most often."""
        size, taken = len(table), self._traffic(table)
        usual = (np.eye(size, dtype=np.intp)[table] * taken[..., None]).sum(axis=1).argmax(axis=2)
        return np.where(taken > 0, table, usual[:, None])

    def _counts(self, cells: Ints, size: int) -> Ints:
        width = self._num_labels
        counts = np.bincount(cells * width + self._sample.labels, minlength=size * width)
        return counts.reshape(size, width)

    def _labelled(self, table: Ints, lead: int = 2) -> Machine:
        """A view keeps its state's usual label, unless another leads by so many words there."""
        self._budget.tick()
        size, views, _ = table.shape
        counts = self._counts(self._trace.ends(table) * views + self._trace.views, size * views)
        votes = 2 * counts.reshape(size, views, -1)
        plain = (votes == votes.max(axis=2, keepdims=True)) * np.sqrt(votes)
        votes[np.arange(size), :, plain.sum(axis=1).argmax(axis=1)] += 2 * lead - 1
        return Machine(self._memory, table, votes.argmax(axis=2))

    def _simplified(self, machine: Machine) -> Machine:
        """Let transitions ignore the view, or change one, while that shortens the description."""
        bits, before = self.bits(machine), np.inf
        while bits < before:
            before = bits
            for state, symbol in np.ndindex(len(machine.table), self._width):
                row = machine.table[state, :, symbol]
                usual = np.bincount(row).argmax()
                moves: list[tuple[slice | int, int]]
                moves = [(slice(None), target) for target in range(len(machine.table))]
                moves += [(int(view), int(usual)) for view in np.flatnonzero(row != usual)]
                for views, target in moves:
                    table = machine.table.copy()
                    table[state, views, symbol] = target
                    trial = self._labelled(table)
                    if (own := self.bits(trial)) < bits:
                        machine, bits = trial, own
            if (own := self.bits(trial := _reachable(machine))) < bits:
                machine, bits = trial, own
        return machine


def _reachable(machine: Machine) -> Machine:
    kept = [0]
    for state in kept:
        kept += [q for q in np.unique(machine.table[state]).tolist() if q not in kept]
    numbers = np.zeros(machine.num_states, np.intp)
    numbers[kept] = np.arange(len(kept))
    return replace(machine, table=numbers[machine.table[kept]], outputs=machine.outputs[kept])
