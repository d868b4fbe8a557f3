"""The scores of a model and of the baselines on any task's tests."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from dfa_experiments._api.run import Run
from dfa_experiments._api.task import Task
from dfa_experiments._studies._shared.example import record_prompt
from dfa_experiments._studies._shared.together import evaluate_in_group
from dfa_experiments._tasks.scoring import baseline_predictions, needs_probabilities, scores
from icl_data import TrajectorySplits

if TYPE_CHECKING:
    from torch import nn

RENAMED = "renamed training automata"
RENAMED_NOTE = (
    "The share of test samples whose automaton is a training automaton with other names for its "
    "states and actions. With task.disjoint=renaming there are none."
)


def record_tests(
    run: Run,
    model: "nn.Module",
    task: Task,
    paper: float | None = None,
    papers: Mapping[str, float] | None = None,
) -> None:
    """A task without tests is scored on its validation data, under that name.

    `paper` is a published accuracy, and `papers` has published figures by the metric's name.
    """
    cited = {"accuracy": paper, **(papers or {})}
    for place, (suffix, data) in enumerate(_tests(task).items()):
        found = evaluate_in_group(model, data, probabilities=needs_probabilities(task, data))
        if place == 0:
            record_prompt(run, data, found.predictions, origin=task.data)
        answers = found.predictions if found.probabilities is None else found.probabilities
        for name, value in scores(task, data, answers).items():
            metric = name + suffix
            run.record(metric, value, paper=cited.get(metric), percent=name == "accuracy")
    record_baselines(run, task, papers)


def record_baselines(run: Run, task: Task, papers: Mapping[str, float] | None = None) -> None:
    for name, value, percent in _of_the_data(task):
        run.record(name, value, paper=(papers or {}).get(name), percent=percent)


def _tests(task: Task) -> dict[str, Any]:
    tests = task.tests or {"validation": task.validation}
    return {f" ({name})" if name else "": data for name, data in tests.items()}


@lru_cache(maxsize=1)
def _of_the_data(task: Task) -> list[tuple[str, float, bool]]:
    """What is the same for every model of a group."""
    found = []
    for suffix, data in _tests(task).items():
        for baseline in task.baselines:
            own = scores(task, data, baseline_predictions(task, baseline, data))
            found += [
                (f"baseline {baseline}: {n}{suffix}", v, n == "accuracy") for n, v in own.items()
            ]
            if baseline == task.ceiling:
                found.append((f"ceiling{suffix}", own["accuracy"], True))
    if isinstance(task.data, TrajectorySplits):
        found.append((RENAMED, task.data.renamed_share, True))
    return found
