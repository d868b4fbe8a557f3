"""Words as the tree of their prefixes, and a learner's machine that is fitted to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dfa_core import ProbabilisticAutomaton

from .._base.codes import Ints
from .._base.protocols import Rows
from .._teacher.distributions import PrefixOracle
from . import kernels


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


# A prefix that only a learner asked for counts this much of a sampled one.
_ASKED_WEIGHT = 0.01


class PrefixTree:
    """The nodes are in preorder, so a parent comes before its children and the root is first.

    `paths` holds each word as the oracle's nodes of its prefixes. `weights` counts the words that
    pass each node. `visits` holds the paths end to end as nodes of this tree, and `owners` says
    which word each visit belongs to.
    """

    def __init__(
        self, oracle: PrefixOracle, paths: Sequence[Ints], asked: Ints | None = None
    ) -> None:
        visited = np.concatenate([np.zeros(0, np.intp), *paths])
        extra = np.zeros(1, np.intp) if asked is None else np.append(asked, 0)
        codes = sorted(map(oracle.codes.__getitem__, np.union1d(visited, extra).tolist()))
        self.nodes = oracle.find(codes)
        places = np.zeros(len(oracle.codes), np.intp)
        places[self.nodes] = np.arange(len(codes))
        self.parents = places[oracle.find([code[:-1] for code in codes])]
        self.symbols = np.array([ord(code[-1:] or "\0") for code in codes], np.intp)
        self.depths = np.fromiter(map(len, codes), np.intp, len(codes))
        self.rows: Rows = oracle.rows[self.nodes]
        self.words = len(paths)
        self.visits = places[visited]
        self.owners = np.repeat(np.arange(len(paths)), [len(path) for path in paths])
        counts = np.bincount(self.visits, minlength=len(codes))
        self.weights: Rows = np.maximum(counts, _ASKED_WEIGHT)

    def __len__(self) -> int:
        return len(self.nodes)

    def states(self, table: Ints) -> Ints:
        """Return the state in which each prefix ends."""
        return kernels.walk(table, self.parents, self.symbols)

    def distances(self, machine: Machine) -> Rows:
        """Return the total variation between the machine and the model at each prefix."""
        return kernels.distances(self.rows, machine.rows, self.states(machine.table))

    def loss(self, machine: Machine) -> float:
        """Return the mean of those distances."""
        return float(self.weights @ self.distances(machine) / self.weights.sum())

    def by_word(self, values: Rows) -> Rows:
        """Sum a value for each prefix over each word's prefixes."""
        return np.asarray(np.bincount(self.owners, values[self.visits], self.words), np.float64)

    def means(self, groups: Ints, count: int) -> tuple[Rows, Rows]:
        """Return the mean distribution, or else zeros, and the weight of each group of prefixes."""
        mass = np.asarray(np.bincount(groups, self.weights, count), np.float64)
        sums = kernels.sums(self.rows, self.weights, groups, count)
        return sums / np.where(mass > 0, mass, 1)[:, None], mass

    def fitted(self, table: Ints) -> Machine:
        """Give each state the mean of its prefixes' distributions, and drop states without any."""
        rows, mass = self.means(self.states(table), len(table))
        return Machine(table, rows).keeping(np.flatnonzero(mass))

    def unigram(self) -> Machine:
        """Return the machine of one state."""
        return self.fitted(np.zeros((1, self.rows.shape[1] - 1), np.intp))
