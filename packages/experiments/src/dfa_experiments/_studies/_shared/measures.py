"""The measurements that the studies of sequence models share."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dfa_experiments._api.run import Run
from dfa_experiments._api.task import Task
from dfa_experiments._api.work import Work
from dfa_experiments._studies._shared.example import record_prompt
from dfa_experiments._studies._shared.together import evaluate_in_group
from dfa_experiments._studies._shared.wording import RENAMED, SEEN
from dfa_experiments._tasks.scoring import (
    Score,
    baseline_predictions,
    by_rows,
    hits,
    needs_probabilities,
    scored_in,
    scores,
)
from dfa_experiments._tasks.source import seen_in_training
from dfa_experiments._work.in_context import InContextSettings
from icl_data import TrackingSet, TrajectorySet, TrajectorySplits

if TYPE_CHECKING:
    from torch import nn

    from dfa_experiments._work.sequence_training import TrainedModel

Hits = NDArray[np.bool_]
"""[samples, query steps]: whether each next state was predicted."""

AUTO: dict[str, object] = {"precision": "auto"}
"""For the grids of a `paper` preset."""

SCORING = (
    "Accuracy is the share of the query's steps at which the next state is "
    "predicted, on automata that training never saw. The model and the solver are "
    "both teacher-forced."
)

_WINDOW = 25
_MOST_POINTS = 125
_LEAST_IN_A_POINT = 50


def needs_training(settings: InContextSettings, seed: int) -> Sequence[Work[Any]]:
    return [settings.training(seed)]


def model_hits(model: "nn.Module", data: TrajectorySet, *, free_running: bool = False) -> Hits:
    found = evaluate_in_group(model, data, free_running=free_running)
    return np.equal(found.predictions, data.targets)


def solver_hits(data: TrajectorySet, *, free_running: bool = False) -> Hits:
    predictions = data.solver_predictions("free-running" if free_running else "learning")
    return np.equal(predictions, data.targets)


def record_hits(
    run: Run,
    name: str,
    found: ArrayLike,
    where: ArrayLike | None = None,
    paper: float | None = None,
) -> None:
    """The share of hits, at all steps or `where` it says, with each row's share as its sample."""
    right = np.column_stack([np.asarray(found)])  # One hit for each row becomes [N, 1].
    scored = np.ones_like(right) if where is None else np.reshape(where, right.shape)
    run.record(name, **by_rows(right[scored], scored)._asdict(), paper=paper)


def record_accuracy(
    run: Run, model: "nn.Module", data: TrajectorySet, paper: float | None = None
) -> Hits:
    predictions = evaluate_in_group(model, data).predictions
    record_prompt(run, data, predictions)
    found: Hits = np.equal(predictions, data.targets)
    record_hits(run, "accuracy", found, paper=paper)
    record_hits(run, "exact match", found.all(axis=1))
    record_hits(run, "ceiling" if data.solver_is_ceiling else "solver", solver_hits(data))
    return found


def record_training(run: Run, trained: "TrainedModel", parameters: int | None = None) -> None:
    """The size, the steps taken, and the curves over all stages, their steps counted on."""
    run.record("parameters", sum(p.numel() for p in trained.model.parameters()), paper=parameters)
    if trained.step is not None:
        run.record("steps", trained.step)
        return
    run.record("steps", sum(len(history.losses) for history in trained.histories))
    last = trained.histories[-1]
    run.record(
        "validation accuracy", last.validation_accuracies[last.best_epoch or 0], percent=True
    )
    points: dict[str, list[tuple[float, float]]] = {}
    start = 0
    for history in trained.histories:
        stride = -(-len(history.losses) // _MOST_POINTS)
        ends = np.arange(stride, len(history.losses) + 1, stride)
        for name, steps, values, pooled in (
            ("training loss", ends, history.losses, stride),
            ("training accuracy", ends, history.accuracies, stride),
            ("validation loss", history.validation_steps, history.validation_losses, 1),
            ("validation accuracy", history.validation_steps, history.validation_accuracies, 1),
        ):
            means = values[: len(steps) * pooled].reshape(-1, pooled).mean(axis=1)
            points.setdefault(name, []).extend(zip(start + steps, means, strict=True))
            points[name].append((start + len(history.losses), np.nan))  # a gap between stages
        start += len(history.losses)
    for name, curve in points.items():
        run.curve(name, *zip(*curve[:-1], strict=True), percent=name.endswith("accuracy"))


def step_reaching(accuracies: NDArray[np.floating[Any]], level: float) -> float:
    """The first step at which the last 25 batches average `level`; NaN if there is none."""
    window = min(_WINDOW, len(accuracies))
    means = np.convolve(accuracies, np.ones(window) / window, mode="valid")
    reached = np.flatnonzero(means >= level)
    return float(reached[0] + window) if len(reached) else np.nan


def record_tests(
    run: Run,
    trained: "TrainedModel",
    task: Task | None = None,
    paper: float | None = None,
    papers: Mapping[str, float] | None = None,
) -> None:
    """On the model's own task unless given another. One without tests is scored on validation.

    `paper` is a published accuracy, and `papers` has published figures by the metric's name.
    """
    model, task, last = trained.model, task or trained.task, trained.histories[-1]
    cited = {"accuracy": paper, **(papers or {})}
    for place, (suffix, data) in enumerate(_tests(task).items()):
        found = evaluate_in_group(model, data, probabilities=needs_probabilities(task, data))
        if place == 0:
            record_prompt(run, data, found.predictions, origin=task.data)
        answers = found.predictions if found.probabilities is None else found.probabilities
        for name, score in scores(task, data, answers).items():
            run.record(name + suffix, **score._asdict(), paper=cited.get(name + suffix))
        parts, lengths = [(data, answers)], _lengths(data)[0]
        if _lengths(task.validation)[0].max() <= lengths.min() and data is not task.validation:
            parts.append((task.validation, evaluate_in_group(model, task.validation).predictions))
        record_lengths(run, f"accuracy by length{suffix}", task, *parts)
    record_baselines(run, task, papers)
    for suffix, share in _overlaps(task, -(-len(last.losses) // last.steps_per_epoch)).items():
        run.record(SEEN + suffix, share, percent=True)


@lru_cache(maxsize=1)
def _overlaps(task: Task, epochs: int) -> dict[str, float]:
    """Trajectories keep their automata apart, and so their rows."""
    tests = {} if isinstance(task.data, TrajectorySplits) else _tests(task)
    return {suffix: seen_in_training(task, data, epochs) for suffix, data in tests.items()}


def record_lengths(run: Run, name: str, task: Task, *parts: tuple[Any, NDArray[Any]]) -> None:
    """The accuracy at each length, over some data sets with their predictions.

    Lengths that few rows have share a point, but never across the end of the training range.
    """
    lengths, shares = map(np.concatenate, zip(*(_lengths(d) for d, _ in parts), strict=True))
    right = np.concatenate([hits(data, predictions) for data, predictions in parts])
    seen = _lengths(task.validation if callable(task.train) else task.train)[0]
    values, places = np.unique(lengths, return_inverse=True)
    rows, points, size = np.bincount(places, shares), np.zeros(len(values), int), 0.0
    for at in range(1, len(values)):
        size += rows[at - 1]
        apart = size >= _LEAST_IN_A_POINT or values[at - 1] <= seen.max() < values[at]
        points[at], size = points[at - 1] + apart, size * (not apart)
    x, y = (np.bincount(points[places], v) / np.bincount(points[places]) for v in (lengths, right))
    run.curve(name, x, y, percent=True, trained=(seen.min(), seen.max()))


def _lengths(data: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each scored position, its length, and its share of its row's positions of that length.

    The length is the row's `input_lengths`, or else the number of tokens read so far.
    """
    scored = scored_in(data)
    if getattr(data, "input_lengths", None) is not None:
        counts = scored.sum(axis=1)
        return np.repeat(data.input_lengths, counts), 1 / np.repeat(counts, counts)
    has_start = isinstance(data, TrackingSet)
    return np.asarray(data.positions)[scored] + (not has_start), np.ones(scored.sum())


def record_baselines(run: Run, task: Task, papers: Mapping[str, float] | None = None) -> None:
    for name, score in _of_the_data(task).items():
        run.record(name, **score._asdict(), paper=(papers or {}).get(name))


def _tests(task: Task) -> dict[str, Any]:
    tests = task.tests or {"validation": task.validation}
    return {f" ({name})" if name else "": data for name, data in tests.items()}


@lru_cache(maxsize=1)
def _of_the_data(task: Task) -> dict[str, Score]:
    """What is the same for every model of a group."""
    found: dict[str, Score] = {}
    for suffix, data in _tests(task).items():
        for baseline in task.baselines:
            own = scores(task, data, baseline_predictions(task, baseline, data))
            found |= {f"baseline {baseline}: {name}{suffix}": own[name] for name in own}
            if baseline == task.ceiling:
                found[f"ceiling{suffix}"] = own["accuracy"]
    if isinstance(task.data, TrajectorySplits):
        found[RENAMED] = Score(task.data.renamed_share, percent=True)
    return found
