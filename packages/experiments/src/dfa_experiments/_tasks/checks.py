"""What is checked of a task before any work."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from dfa_experiments._api.task import Task
from dfa_experiments._base.errors import ExperimentError, unknown, warn
from dfa_experiments._tasks.scoring import baseline_predictions, scores

_OWN_METRICS = ("accuracy", "TVD")


def check_fields(task: Task) -> None:
    for name in ("vocab_size", "num_classes"):
        size = getattr(task, name)
        if not isinstance(size, Integral) or isinstance(size, bool) or int(size) < 1:
            raise ExperimentError(f"{name} must be a whole number above 0, not {size!r}.")
    for name in ("tests", "baselines", "metrics"):
        named = getattr(task, name)
        if not isinstance(named, Mapping) or not all(isinstance(key, str) for key in named):
            raise ExperimentError(f"{name} must be a dict whose keys are texts.")
    for name, function in (*task.baselines.items(), *task.metrics.items()):
        if not name or not callable(function):
            raise ExperimentError(f"the baseline or metric {name!r} must be a named function.")
    for name in task.metrics.keys() & {
        *_OWN_METRICS,
        "parameters",
        "steps",
        "ceiling",
        "validation accuracy",
    }:
        raise ExperimentError(f"the runner records {name!r} itself. Give your metric another name.")
    if task.ceiling is not None and task.ceiling not in task.baselines:
        raise unknown("baseline for the ceiling", str(task.ceiling), task.baselines)


def check_content(task: Task, label: str) -> None:
    """Tries every data set, baseline and metric."""
    from seq_models import check_data

    train = task.train(0) if callable(task.train) else task.train
    parts: dict[str, Any] = {"train": train, "validation": task.validation}
    parts |= {f"tests[{name!r}]": data for name, data in task.tests.items()}
    if callable(task.train):
        parts["train(1)"] = task.train(1)
    for name, data in parts.items():
        check_data(data, vocab_size=task.vocab_size, num_classes=task.num_classes, name=name)
        if np.max(data.targets if np.ndim(data.targets) == 2 else data.positions) < 0:
            raise ExperimentError(f"{name} has no target: every one is -1.")
    if len(parts.get("train(1)", train).tokens) != len(train.tokens):
        raise ExperimentError("train must give the same number of rows in every epoch.")
    if _targets_are_tokens(train):
        warn(
            f"In {label}, every target equals the token at its own position, so a model need only "
            "copy its input. To predict a later token, put the position before it."
        )
    for data in task.tests.values() or [task.validation]:
        scores(task, data, np.zeros(np.shape(data.positions), np.int64))
        for name in task.baselines:
            baseline_predictions(task, name, data)


def _targets_are_tokens(data: Any) -> bool:
    positions, targets = np.asarray(data.positions), np.asarray(data.targets)
    if targets.ndim == 3:
        targets = np.where(targets.max(-1) == 1, targets.argmax(-1), targets.shape[-1] << 32)
    own = np.take_along_axis(np.asarray(data.tokens), np.maximum(positions, 0), axis=1)
    return bool((own == targets)[(positions >= 0) & (targets >= 0)].all())
