"""The scores of predictions, computed alike for models and baselines."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfa_experiments._api.task import Task
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.user_code import blame

Predictions = NDArray[Any]
"""Classes [N, Q], or probabilities [N, Q, C]."""

_TOLERANCE = 1e-3


class Score(NamedTuple):
    """A metric as `Run.record` takes it. A task's own metrics have no value for each row."""

    value: float
    samples: NDArray[Any] | None = None
    weights: NDArray[Any] | None = None
    percent: bool = False


def needs_probabilities(task: Task, data: Any) -> bool:
    return bool(task.metrics) or np.ndim(data.targets) == 3


def accuracy(data: Any, predictions: Predictions) -> float:
    return float(np.mean(hits(data, predictions)))


def by_rows(values: NDArray[Any], scored: NDArray[np.bool_], *, percent: bool = True) -> Score:
    """The mean of values at the scored positions [N, Q], where only the rows are independent."""
    counts = scored.sum(axis=1)
    sums = np.bincount(scored.nonzero()[0], values, len(counts))[counts > 0]
    counts = counts[counts > 0]
    return Score(float(np.mean(values)) if values.size else np.nan, sums / counts, counts, percent)


def hits(data: Any, predictions: Predictions) -> NDArray[np.bool_]:
    """Of the scored positions. Against a distribution, any of its likeliest classes is right."""
    targets, scored = np.asarray(data.targets), scored_in(data)
    classes = predictions[scored].argmax(-1) if predictions.ndim == 3 else predictions[scored]
    if targets.ndim == 2:
        return np.asarray(classes == targets[scored])
    true = targets[scored]
    chosen = np.where(classes[:, None] == np.arange(true.shape[1]), true, 0).sum(-1)
    return np.asarray(np.isclose(chosen, true.max(-1)))


def scores(task: Task, data: Any, predictions: Predictions) -> dict[str, Score]:
    scored = scored_in(data)
    found = {"accuracy": by_rows(hits(data, predictions), scored)}
    rows, weights = np.asarray(found["accuracy"].samples), getattr(data, "row_weights", None)
    if weights is not None:
        weights = np.asarray(weights)[scored.any(axis=1)]
        found["accuracy"] = Score(float(np.average(rows, weights=weights)), rows, weights, True)
    found["exact match"] = Score(
        float(np.average(rows == 1, weights=weights)), rows == 1, weights, True
    )
    if not needs_probabilities(task, data):
        return found
    if predictions.ndim == 2:
        predictions = predictions[..., None] == np.arange(task.num_classes)
    probabilities = predictions.astype(np.float32)
    if np.ndim(data.targets) == 3:
        true, own = np.asarray(data.targets)[scored], probabilities[scored]
        # Whatever the prediction lacks, it has put on another class or on none.
        lacking = np.maximum(true - own[:, : true.shape[1]], 0).sum(-1)
        found["TVD"] = by_rows(lacking, scored, percent=False)
    for name, metric in task.metrics.items():
        from seq_models import seeded

        try:
            with seeded(0):
                found[name] = Score(float(metric(data, probabilities)))
        except Exception as error:
            raise ExperimentError(f"the metric {name!r} gave no number: {blame(error)}") from error
    return found


def baseline_predictions(task: Task, name: str, data: Any) -> Predictions:
    """A class of -1 is no answer, and counts as wrong."""
    from seq_models import seeded

    try:
        with seeded(0):
            found = np.asarray(task.baselines[name](data))
    except Exception as error:
        raise ExperimentError(f"the baseline {name!r} raised {blame(error)}") from error
    shape, scored = np.shape(data.positions), scored_in(data)
    if found.shape == shape and found.dtype.kind in "biuf":
        if np.isin(found[scored], np.arange(-1, task.num_classes)).all():
            return np.where(scored, found, -1).astype(np.int64)
        fault = f"values that are not classes from 0 to {task.num_classes - 1}"
    elif found.shape == (*shape, task.num_classes) and found.dtype.kind in "biuf":
        rows = found[scored]
        if (rows >= 0).all() and (rows.sum(-1) <= 1 + _TOLERANCE).all():
            return found
        fault = "rows that are not probabilities"
    else:
        fault = f"{found.dtype} of shape {found.shape}"
    raise ExperimentError(
        f"the baseline {name!r} returned {fault}. It must return classes of shape {shape}, or "
        f"probabilities of shape {(*shape, task.num_classes)}."
    )


def scored_in(data: Any) -> NDArray[np.bool_]:
    targets = np.asarray(data.targets)
    return np.asarray((targets if targets.ndim == 2 else np.asarray(data.positions)) >= 0)
