"""Concatenation, star and reversal, each as a nondeterministic automaton made deterministic."""

from typing import NamedTuple

import numpy as np

from .._types import Ints, Mask
from .components import absorbing_mask
from .subsets import Network


class Acceptor(NamedTuple):
    table: Ints
    accepting: Mask
    start: int = 0

    def live(self) -> Mask:
        """All but the rejecting sinks, which in a minimal DFA are all the dead states."""
        return self.accepting | ~absorbing_mask(self.table)

    def finals(self, offset: int = 0) -> list[int]:
        states: list[int] = (np.flatnonzero(self.accepting) + offset).tolist()
        return states


def concatenation(left: Acceptor, right: Acceptor) -> Acceptor:
    network = Network(left.table.shape[1])
    network.add_table(left.table, left.live())
    offset = network.add_table(right.table, right.live())
    for state in left.finals():
        network.empty_moves[state].append(offset + right.start)
    return Acceptor(*network.determinize([left.start], right.finals(offset)))


def star(inner: Acceptor) -> Acceptor:
    network = Network(inner.table.shape[1])
    network.add_table(inner.table, inner.live())
    hub = network.add_states()
    network.empty_moves[hub].append(inner.start)
    for state in inner.finals():
        network.empty_moves[state].append(hub)
    return Acceptor(*network.determinize([hub], [hub]))


def reversal(inner: Acceptor, most: int | None = None) -> Acceptor:
    network = Network(inner.table.shape[1])
    network.add_table(inner.table, inner.live(), backwards=True)
    return Acceptor(*network.determinize(inner.finals(), [inner.start], most))
