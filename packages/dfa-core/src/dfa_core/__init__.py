"""Finite automata: their algebra, files and pictures, and the table solver."""

from ._complexity import Complexity
from ._dfa import DFA
from ._errors import AutomatonError
from ._files.atomic import atomic_write
from ._moore import MooreMachine
from ._tables.sampling import random_tables, random_walks
from ._tables.solver import Recovery, recover_tables, solve
from ._tables.trajectories import Trajectories
from ._transition_system import TransitionSystem
from ._types import Label, Word

__all__ = [
    "DFA",
    "AutomatonError",
    "Complexity",
    "Label",
    "MooreMachine",
    "Recovery",
    "Trajectories",
    "TransitionSystem",
    "Word",
    "atomic_write",
    "random_tables",
    "random_walks",
    "recover_tables",
    "solve",
]
