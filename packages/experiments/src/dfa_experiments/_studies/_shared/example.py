"""One real prompt for the report, with the right answers and the model's mistakes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfa_core import ProbabilisticAutomaton
from dfa_experiments._api.run import Run
from dfa_experiments._tasks.language_model import Sentences
from icl_data import RegBenchSet, TrackingSet, TrajectorySet

_TRAJECTORIES = (
    "States are s0, s1, … and actions are a0, a1, …. Each demonstration ends in SEP. After QUERY, "
    "the next state must be predicted at every action."
)
_HIDDEN = " A later QUERY stands for a state that is hidden."
_REGBENCH = (
    "The strings are parted by |. At each position, any of the letters that the automaton allows "
    "next is right."
)
_TRACKING = "The right answer is the automaton's output for the symbols so far."
_WORDS = "The right answer is the next symbol that is likeliest in the true automaton."


def record_prompt(
    run: Run, data: Any, predictions: NDArray[Any], *, origin: object = None, note: str = ""
) -> None:
    """The first row of the data. `predictions` are classes [N, Q], and `origin` is `Task.data`."""
    token_names, class_names, reading = _names(data, origin)
    tokens = np.asarray(data.tokens[0])[: int(data.lengths[0])].tolist()
    rows = (np.asarray(array[0]).tolist() for array in (data.positions, data.targets, predictions))
    targets, mistakes = {}, {}
    for at, target, predicted in zip(*rows, strict=True):
        if at < 0 or target == -1:
            continue
        right = [target]
        if isinstance(target, list):
            right = np.flatnonzero(np.isclose(target, max(target))).tolist()
        targets[at] = "/".join(_name(class_names, number) for number in right)
        if predicted not in right:
            mistakes[at] = _name(class_names, predicted)
    shown = [_name(token_names, token) for token in tokens]
    text = f"{reading} {note}".strip()
    run.prompt("The first test prompt", shown, targets, mistakes=mistakes, note=text)


def _names(data: Any, origin: object) -> tuple[Sequence[object], Sequence[object], str]:
    """Of the tokens and of the classes, and how to read them."""
    if isinstance(data, TrackingSet):
        return (*data.machine.alphabet, "START"), data.classes, _TRACKING
    if isinstance(origin, ProbabilisticAutomaton) and isinstance(data, Sentences):
        return (*origin.alphabet, "START"), (*origin.alphabet, "END"), _WORDS
    reading = _REGBENCH if isinstance(data, RegBenchSet) else ""
    if isinstance(data, TrajectorySet):
        marks = np.count_nonzero(data.tokens[0] == data.vocabulary.query)
        reading = _TRAJECTORIES + _HIDDEN * bool(marks > 1)
    tokens, classes = (getattr(data, name, None) for name in ("token_names", "class_names"))
    return () if tokens is None else tokens, () if classes is None else classes, reading


def _name(names: Sequence[object], number: int) -> str:
    return "none" if number < 0 else str(names[number] if number < len(names) else number)
