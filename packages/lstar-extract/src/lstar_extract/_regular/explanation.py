"""The picture that explains: each state's access word, traffic and errors."""

import os
from collections import Counter
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from dfa_core import AutomatonError, GraphvizUnavailable, Label, MemoryAutomaton, Word, draw

from .._base.errors import ExtractionError
from .._course.result import READABLE_STATES
from .._course.wording import counted, share, spell
from .result import Extracted, FrontierEntry, Result

_READABLE_EDGES = 120


def chosen_entry(result: Result) -> FrontierEntry:
    """The chosen automaton with its fidelities."""
    return FrontierEntry(result.automaton, result.fidelity, result.fidelity_longer)


def drawn_entry(result: Result) -> FrontierEntry | None:
    """The chosen finite automaton if it is legible, else the readable one, else a smaller one."""
    first = [result.memory.finite if result.memory else chosen_entry(result), result.readable]
    finite = [e for e in first if e and not isinstance(e.automaton, MemoryAutomaton)]
    size = min(finite[-1].automaton.num_states, READABLE_STATES + 1)
    smaller = [entry for entry in reversed(result.frontier) if entry.automaton.num_states < size]
    return next((entry for entry in [*finite, *smaller] if is_legible(entry.automaton)), None)


def is_legible(automaton: Extracted) -> bool:
    """Whether a person can follow a picture of it."""
    if automaton.num_states > READABLE_STATES:
        return False
    return sum(len(np.unique(row)) for row in automaton.transitions) <= _READABLE_EDGES


_PALEST, _DEEPEST = (255, 240, 236), (244, 154, 140)  # both leave black text legible


@dataclass(frozen=True)
class StateUse:
    """What the test words do in one state."""

    state: int
    label: Label
    access_word: Word
    traffic: float  # its share of all visits to states, the start of each word included
    ending: int
    wrong: int  # of the words that end here


class Annotations(TypedDict):
    """Keywords of `dfa_core.draw` and `dfa_core.to_svg`."""

    captions: dict[int, str]
    fills: dict[int, str]
    legend: str


def draw_result(
    result: Result, path: str | os.PathLike[str], *, automaton: Extracted | None = None
) -> None:
    """Draw an extracted automaton with what the test words do in each state.

    A state shows the shortest word that reaches it, its share of all visits, and how many of the
    words that end in it the model labels otherwise. The more of those, the redder it is.

    Args:
        result: What `extract` or `load_result` returned.
        path: A `.svg`, `.png` or `.pdf` file, or `.tex` for TikZ.
        automaton: Another to draw on the same words, such as a frontier entry's. By default it is
            the chosen one or, if that is too large to read, the smaller one that the report draws.

    Raises:
        ExtractionError: The automaton is too large or has another alphabet, or the file cannot
            be written.
        dfa_core.GraphvizUnavailable: The system lacks a library that Graphviz needs.
    """
    if not isinstance(result, Result):
        raise ExtractionError(
            f"draw_result takes a Result, not a {type(result).__name__}. For an automaton alone, "
            "use dfa_core.draw."
        )
    if automaton is None:
        drawn = None if isinstance(result.automaton, MemoryAutomaton) else drawn_entry(result)
        automaton = (drawn or chosen_entry(result)).automaton
    kind, alphabet = type(result.frontier[0].automaton), result.automaton.alphabet
    if not isinstance(automaton, kind | MemoryAutomaton) or set(automaton.alphabet) != set(
        alphabet
    ):
        raise ExtractionError(
            f"automaton must be a {kind.__name__} over the result's alphabet, such as "
            "result.frontier[0].automaton."
        )
    try:
        draw(automaton, path, **annotations(result, automaton))
    except GraphvizUnavailable:
        raise
    except AutomatonError as error:
        raise ExtractionError(str(error)) from error


def state_uses(result: Result, automaton: Extracted) -> list[StateUse]:
    """Each reachable state, in the order of the access words. A machine with memory has none."""
    if isinstance(automaton, MemoryAutomaton):
        return []
    visits, ending, wrong = Counter[int](), Counter[int](), Counter[int]()
    labels = automaton.labels
    for word, label in result.test_labels.items():
        path = automaton.path(word)
        visits.update(path)
        ending[path[-1]] += 1
        wrong[path[-1]] += labels[path[-1]] != label
    total = visits.total() or 1
    return [
        StateUse(state, labels[state], word, visits[state] / total, ending[state], wrong[state])
        for state, word in automaton.access_words().items()
    ]


def annotations(result: Result, automaton: Extracted) -> Annotations:
    """The text and colours that make a plain picture of `automaton` an explaining one."""
    uses, tested = state_uses(result, automaton), len(result.test_labels)
    if not uses:
        return Annotations(captions={}, fills={}, legend="")
    most = max(use.wrong for use in uses)
    captions = {}
    for use in uses:
        lines = [f"“{spell(use.access_word, automaton.alphabet)}”" if use.access_word else "ε"]
        lines += [share(use.traffic)] if tested else []
        lines += [f"{use.wrong:,}/{use.ending:,} wrong"] if use.wrong else []
        captions[use.state] = "\n".join(lines)
    return Annotations(
        captions=captions,
        fills={use.state: _red(use.wrong / most) for use in uses if use.wrong},
        legend=_legend(result, automaton, sum(use.wrong for use in uses)),
    )


def _legend(result: Result, automaton: Extracted, wrong: int) -> str:
    tested, lines = len(result.test_labels), ["Each state shows the shortest word that reaches it"]
    if not tested:
        lines[0] += ". There are no test words."
    else:
        lines[0] += f", and its share of the visits by {counted(tested, 'test word')}."
        lines.append(
            f"The model disagrees on {wrong:,}. Red states show how many of the words ending "
            "there are wrong."
            if wrong
            else "The model labels all of them as the automaton does."
        )
    if automaton != result.automaton:
        size = counted(result.automaton.num_states, "state")
        lines.append(f"This is not the chosen automaton, which has {size}.")
    return "\n".join(lines)


def _red(depth: float) -> str:
    mixed = (round(a + depth * (b - a)) for a, b in zip(_PALEST, _DEEPEST, strict=True))
    return f"#{bytes(mixed).hex()}"
