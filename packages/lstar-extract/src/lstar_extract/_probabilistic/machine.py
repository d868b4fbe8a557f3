"""A learner's probabilistic automaton, as arrays."""

from dataclasses import dataclass

import numpy as np

from dfa_core import ProbabilisticAutomaton

from .._base.codes import Ints
from .._base.protocols import Rows


@dataclass(frozen=True, eq=False)
class Machine:
    """`table` is [states, symbols] and `rows` is [states, symbols + 1]. It starts in state 0."""

    table: Ints
    rows: Rows

    def __len__(self) -> int:
        return len(self.table)

    def keeping(self, states: Ints) -> "Machine":
        """Return these states in this order, with transitions to any other led to the first."""
        numbers = np.zeros(len(self), np.intp)
        numbers[states] = np.arange(len(states))
        return Machine(numbers[self.table[states]], self.rows[states])

    def minimal(self) -> "Machine":
        """Return the equivalent machine with the fewest states, numbered breadth first."""
        letters = map(chr, range(self.table.shape[1]))
        found = ProbabilisticAutomaton(letters, self.table, self.rows).minimize()
        return Machine(found.transitions.astype(np.intp), found.probabilities.copy())


def distance(one: Rows, other: Rows) -> Rows:
    """The total variation between distributions along the last axis."""
    return np.asarray(np.abs(one - other).sum(axis=-1) / 2)
