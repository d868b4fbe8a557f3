"""Complexity measures of a rule, after Oprea, "What Makes a Rule Complex?" (2020)."""

from dataclasses import dataclass

import numpy as np

from ._algorithms.components import absorbing_mask, strong_components
from ._types import Ints


@dataclass(frozen=True)
class Complexity:
    """Structural measures of one automaton, taken over all its states.

    Attributes:
        states: The number of states.
        excess_edges: Distinct (state, successor) pairs, loops included, less the states.
        absorbing_states: States that no symbol leaves.
        components: Strongly connected components.
        reducible: Whether an automaton with fewer states gives the same outputs. None for a
            transition system, which has no outputs.
    """

    states: int
    excess_edges: int
    absorbing_states: int
    components: int
    reducible: bool | None


def measure(table: Ints, reducible: bool | None) -> Complexity:
    edges = np.count_nonzero(np.diff(np.sort(table, axis=1), axis=1, prepend=-1))
    return Complexity(
        states=len(table),
        excess_edges=int(edges) - len(table),
        absorbing_states=int(absorbing_mask(table).sum()),
        components=int(strong_components(table).max()) + 1,
        reducible=reducible,
    )
