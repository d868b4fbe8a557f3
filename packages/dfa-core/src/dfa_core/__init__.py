"""Finite automata: their algebra, files and pictures, and the table solver."""

from ._complexity import Complexity
from ._dfa import DFA
from ._errors import AutomatonError, GraphvizUnavailable
from ._files.atomic import atomic_write
from ._files.automata import draw, load, save
from ._files.json_format import from_json, to_json
from ._files.text import read_text
from ._labels import label_from_json, label_text, label_to_json
from ._memory.automaton import MemoryAutomaton
from ._memory.counters import CounterAutomaton
from ._memory.pushdown import PushdownAutomaton
from ._moore import MooreMachine
from ._nfa import NFA
from ._pictures.render import can_draw, to_svg
from ._probabilistic.automaton import ProbabilisticAutomaton
from ._tables.demonstration_length import shortest_demonstration_length
from ._tables.sampling import random_tables, random_walks
from ._tables.solver import Recovery, recover_tables, solve
from ._tables.trajectories import Trajectories
from ._transition_system import TransitionSystem
from ._types import Label, Word
from ._word_lists.load import load_words

Automaton = DFA | MooreMachine

__all__ = [
    "DFA",
    "NFA",
    "Automaton",
    "AutomatonError",
    "Complexity",
    "CounterAutomaton",
    "GraphvizUnavailable",
    "Label",
    "MemoryAutomaton",
    "MooreMachine",
    "ProbabilisticAutomaton",
    "PushdownAutomaton",
    "Recovery",
    "Trajectories",
    "TransitionSystem",
    "Word",
    "atomic_write",
    "can_draw",
    "draw",
    "from_json",
    "label_from_json",
    "label_text",
    "label_to_json",
    "load",
    "load_words",
    "random_tables",
    "random_walks",
    "read_text",
    "recover_tables",
    "save",
    "shortest_demonstration_length",
    "solve",
    "to_json",
    "to_svg",
]
