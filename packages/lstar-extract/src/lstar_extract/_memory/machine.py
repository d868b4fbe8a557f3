"""A machine with memory as its learner holds it: the memory goes by the symbols alone.

The control only watches it, so each symbol can be tagged with the memory's view once, and the
control is then a finite automaton on those tags.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dfa_core import CounterAutomaton, MemoryAutomaton, MooreMachine, PushdownAutomaton

from .._base.codes import Code, Ints, Packed, flatten
from .._base.compiling import end_states
from .._base.hypothesis import Hypothesis
from .._base.labels import LabelTable
from .kernels import Flat, trace

NO_MARKER = -1

_MOST_UNFOLDED = 3000
# Without this, a small table is so cheap that a state could pay for itself with one wrong label.
_BITS_PER_STATE = 8


class Trace(NamedTuple):
    """A tag is view * symbols + symbol. `levels` has each word's last counters, or its height."""

    tags: Flat
    views: Ints
    depths: Ints
    levels: Ints
    bounds: Ints

    def ends(self, table: Ints) -> Ints:
        """Return the last state of each word, under a table [state, view, symbol]."""
        return end_states(table.reshape(len(table), -1), self.tags, self.bounds)


@dataclass(frozen=True, eq=False)
class Memory:
    """`steps` is [phase, symbol, counter], where the phase turns after the first `marker`.

    A stack has one counter, whose 1 pushes the symbol and whose -1 pops. Its view is
    phase * (symbols + 1) + top, where the top is 0 for none. Counters have dfa-core's views.
    """

    steps: Ints
    marker: int
    stack: bool

    @property
    def num_views(self) -> int:
        _, width, counters = self.steps.shape
        return int((width + 1) * (1 + (self.marker != NO_MARKER)) if self.stack else 3**counters)

    def trace(self, codes: Sequence[Code]) -> Trace:
        flat, bounds = flatten(codes)
        return Trace(*trace(self.steps, self.marker, self.stack, flat, bounds), bounds)


@dataclass(frozen=True, eq=False)
class Machine:
    """`table` is [state, view, symbol], and `outputs` holds label ids, [state, view]."""

    memory: Memory
    table: Ints
    outputs: Ints

    @property
    def num_states(self) -> int:
        return len(self.table)

    @property
    def is_blind(self) -> bool:
        """Whether nothing depends on the view, so that it is only a finite automaton."""
        return not (np.ptp(self.outputs, axis=1).any() or np.ptp(self.table, axis=1).any())

    def labels(self, words: Sequence[Code] | Packed) -> Ints:
        return self.read(self.memory.trace(words.codes if isinstance(words, Packed) else words))

    def read(self, words: Trace) -> Ints:
        return self.outputs[words.ends(self.table), words.views]

    def bits(self, num_labels: int) -> float:
        """Spell out the memory, each row's usual entry, and the views in which it has another."""
        states, views, width = self.table.shape
        total = np.log2(width * 4) * np.count_nonzero(self.memory.steps[0]) + 2 * self.memory.stack
        total += _BITS_PER_STATE * (states - 1)
        rows = self.table.transpose(0, 2, 1).reshape(-1, views)
        for entries, choices in (rows, states), (self.outputs, max(num_labels, 2)):
            usual = (entries[:, :, None] == entries[:, None]).sum(axis=2).max(axis=1)
            total += len(entries) * math.log2(choices)
            total += (views - usual).sum() * math.log2(2 * views * choices)
        return float(total)

    def automaton(self, labels: LabelTable) -> MemoryAutomaton:
        """Return it over the user's symbols and labels, with the phase as a part of the state."""
        memory, (size, _, width) = self.memory, self.table.shape
        table, outputs = self.table, self.outputs
        operations = np.broadcast_to(memory.steps[0], (size, *memory.steps.shape[1:]))
        pushed = np.flatnonzero((memory.steps[..., 0] > 0).any(axis=0))
        if memory.stack:
            phases = range(memory.num_views // (width + 1))
            seen = [phase * (width + 1) + np.append(0, pushed + 1) for phase in phases]
            turns = [(np.arange(width) == memory.marker) | phase for phase in phases]
            table = np.concatenate([table[:, seen[p]] + size * turns[p] for p in phases])
            outputs = np.concatenate([outputs[:, views] for views in seen])
            names = np.searchsorted(pushed, np.arange(width))[:, None] + 1
            moves = np.where(memory.steps > 0, names, memory.steps)
            operations = np.repeat(moves[: len(phases)], size, axis=0)
        table, outputs, operations = _tidied(table, outputs, operations)
        alphabet, rows = labels.codec.alphabet, [labels.names(row) for row in outputs]
        if memory.stack:
            tops = [alphabet[symbol] for symbol in pushed]
            return PushdownAutomaton(alphabet, table, operations[:, None, :, 0], rows, tops)
        return CounterAutomaton(alphabet, table, operations[:, None], rows)

    @cached_property
    def blindfolded(self) -> Hypothesis:
        """The finite automaton whose output is 1 where only the memory can settle the label."""
        found, rows = [frozenset([0])], list[list[int]]()
        numbers = {found[0]: 0}
        for states in found:
            rows.append([])
            for targets in self.table[[*states]].transpose(2, 0, 1):
                new = frozenset(targets.ravel().tolist())
                if numbers.setdefault(new, len(found)) == len(found):
                    found.append(new)
                rows[-1].append(numbers[new])
        undecided = [np.ptp(self.outputs[[*states]]) > 0 for states in found]
        return Hypothesis(np.array(rows, np.intp), np.array(undecided, np.intp))

    def unfolded(self, depth: int, beyond: int | None = None) -> Hypothesis | None:
        """Return a finite automaton that follows the memory to a depth, unless it is too large.

        Past that it gives the label `beyond` for good, or else it forgets the excess.
        """
        memory, width = self.memory, self.table.shape[2]
        steps, table, lost = memory.steps.tolist(), self.table.tolist(), (-1, 0, ())
        found: list[tuple[int, int, tuple[int, ...]]]
        found = [(0, 0, () if memory.stack else (0,) * memory.steps.shape[2])]
        numbers, rows, outputs = {found[0]: 0}, list[list[int]](), []
        for state, phase, held in found:
            if len(found) > _MOST_UNFOLDED:
                return None
            if state < 0:
                rows.append([len(rows)] * width)
                outputs.append(beyond)
                continue
            view = phase * (width + 1) + (held[-1] + 1 if held else 0) if memory.stack else 0
            for level in () if memory.stack else held:
                view = 3 * view + 1 + (level > 0) - (level < 0)
            rows.append([])
            outputs.append(self.outputs[state, view])
            for symbol, step in enumerate(steps[phase]):
                if memory.stack:
                    after = (*held, symbol) if step[0] > 0 else held[: max(len(held) + step[0], 0)]
                    kept = after[-depth:]
                else:
                    after = tuple(level + change for level, change in zip(held, step, strict=True))
                    kept = tuple(max(-depth, min(level, depth)) for level in after)
                new = table[state][view][symbol], phase | (symbol == memory.marker), kept
                new = lost if beyond is not None and kept != after else new
                if numbers.setdefault(new, len(found)) == len(found):
                    found.append(new)
                rows[-1].append(numbers[new])
        return Hypothesis(np.array(rows, np.intp), np.array(outputs, np.intp)).minimal


def _tidied(table: Ints, outputs: Ints, operations: Ints) -> tuple[Ints, Ints, Ints]:
    """Let states whose label is settled leave the memory alone, and merge those that act alike."""
    settled = np.ptp(outputs, axis=1) == 0
    for _ in table:
        settled &= (settled[table] & (outputs[table, 0] == outputs[:, :1, None])).all(axis=(1, 2))
    operations = operations * ~settled[:, None, None]
    kinds = np.hstack([outputs, operations.reshape(len(table), -1)])
    _, first, kind = np.unique(kinds, axis=0, return_index=True, return_inverse=True)
    tags = [f"{tag:09}" for tag in range(table[0].size)]
    small = MooreMachine(tags, table.reshape(len(table), -1), kind.ravel()).minimize()
    origins = first[np.array(small.labels)]
    return small.transitions.reshape(-1, *table.shape[1:]), outputs[origins], operations[origins]
