"""The scores of predictions, computed alike for models and baselines."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfa_experiments._api.task import Task
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.factories import seeded
from dfa_experiments._base.user_code import blame

Predictions = NDArray[Any]
"""Classes [N, Q], or probabilities [N, Q, C]."""

_TOLERANCE = 1e-3
_RESAMPLES = 1000


def needs_probabilities(task: Task, data: Any) -> bool:
    return bool(task.metrics) or np.ndim(data.targets) == 3


def accuracy(data: Any, predictions: Predictions) -> float:
    return float(np.mean(_hits(data, predictions)))


def accuracy_interval(data: Any, predictions: Predictions) -> tuple[float, float]:
    """At 95%, by a bootstrap over the rows, since the positions of one row are not independent."""
    counts = _scored(data).sum(axis=1)
    right = np.bincount(_scored(data).nonzero()[0], _hits(data, predictions), len(counts))
    rows = np.random.default_rng(0).choice(np.flatnonzero(counts), (_RESAMPLES, len(counts)))
    low, high = np.quantile(right[rows].sum(axis=1) / counts[rows].sum(axis=1), [0.025, 0.975])
    return float(low), float(high)


def _hits(data: Any, predictions: Predictions) -> NDArray[np.bool_]:
    """Of the scored positions. Against a distribution, any of its likeliest classes is right."""
    targets, scored = np.asarray(data.targets), _scored(data)
    classes = predictions[scored].argmax(-1) if predictions.ndim == 3 else predictions[scored]
    if targets.ndim == 2:
        return np.asarray(classes == targets[scored])
    true = targets[scored]
    chosen = np.where(classes[:, None] == np.arange(true.shape[1]), true, 0).sum(-1)
    return np.asarray(np.isclose(chosen, true.max(-1)))


def scores(task: Task, data: Any, predictions: Predictions) -> dict[str, float]:
    found = {"accuracy": accuracy(data, predictions)}
    if not needs_probabilities(task, data):
        return found
    if predictions.ndim == 2:
        predictions = predictions[..., None] == np.arange(task.num_classes)
    probabilities = predictions.astype(np.float32)
    if np.ndim(data.targets) == 3:
        true, own = np.asarray(data.targets)[_scored(data)], probabilities[_scored(data)]
        # Whatever the prediction lacks, it has put on another class or on none.
        found["TVD"] = float(np.maximum(true - own[:, : true.shape[1]], 0).sum(-1).mean())
    for name, metric in task.metrics.items():
        try:
            with seeded(0):
                found[name] = float(metric(data, probabilities))
        except Exception as error:
            raise ExperimentError(f"the metric {name!r} gave no number: {blame(error)}") from error
    return found


def baseline_predictions(task: Task, name: str, data: Any) -> Predictions:
    """A class of -1 is no answer, and counts as wrong."""
    try:
        with seeded(0):
            found = np.asarray(task.baselines[name](data))
    except Exception as error:
        raise ExperimentError(f"the baseline {name!r} raised {blame(error)}") from error
    shape, scored = np.shape(data.positions), _scored(data)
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


def _scored(data: Any) -> NDArray[np.bool_]:
    targets = np.asarray(data.targets)
    return np.asarray((targets if targets.ndim == 2 else np.asarray(data.positions)) >= 0)
