"""Which of a result's automata a person can read as a picture."""

import numpy as np

from dfa_core import Automaton

from .records import READABLE_STATES, Account, FrontierEntry

_READABLE_EDGES = 120


def chosen_entry(result: Account) -> FrontierEntry:
    """The chosen automaton with its fidelities."""
    return FrontierEntry(result.automaton, result.fidelity, result.fidelity_longer)


def drawn_entry(result: Account) -> FrontierEntry | None:
    """The chosen automaton, else the readable one, else the largest smaller one, if legible."""
    first = [chosen_entry(result), *([result.readable] if result.readable else [])]
    size = first[-1].automaton.num_states
    smaller = [entry for entry in reversed(result.frontier) if entry.automaton.num_states < size]
    return next((entry for entry in [*first, *smaller] if is_legible(entry.automaton)), None)


def is_legible(automaton: Automaton) -> bool:
    """Whether a person can follow a picture of it."""
    if automaton.num_states > READABLE_STATES:
        return False
    return sum(len(np.unique(row)) for row in automaton.transitions) <= _READABLE_EDGES
