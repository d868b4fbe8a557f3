"""A task before it is made, and what is checked of it before any work."""

import functools
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from dfa_experiments._api.task import Task
from dfa_experiments._base.contents import Use, confirm
from dfa_experiments._base.errors import ExperimentError, unknown, warn
from dfa_experiments._base.identity import identify, identify_arrays, stored_options
from dfa_experiments._base.user_code import call, load_object, own_name, parameters_of, unusual
from dfa_experiments._tasks.family import Drawing, Family
from dfa_experiments._tasks.scoring import baseline_predictions, scores

_OWN_METRICS = ("accuracy", "TVD")
_ARRAYS = ("tokens", "lengths", "positions", "targets")
_EPOCHS_HASHED = 8


@dataclass(frozen=True)
class TaskSource:
    """Equal sources give the same data, so the last few tasks are kept.

    Attributes:
        family: None for a user's task.
    """

    name: str
    family: type[Family] | None
    options: dict[str, Any] = field(compare=False)
    drawing: Drawing
    _compared: object = field(init=False, repr=False)

    def __post_init__(self) -> None:
        factory = None if self.family else load_object(self.name)
        options = json.dumps([self.options, stored_options(self.options)], sort_keys=True)
        object.__setattr__(self, "_compared", (factory, options))

    def make(self) -> Task:
        return _make(self)

    def small(self) -> "TaskSource":
        """For checks: a built-in task with one sample, of each size of a mix, in each split."""
        count = self.name.count("+") + 1
        few = replace(self.drawing, sizes=(count, count, count))
        return replace(self, drawing=few) if self.family else self

    def sizes(self) -> tuple[int, int]:
        """The numbers of tokens and of classes. Asking again displaces no task that is kept."""
        return _sizes(self.small())

    def check(self) -> int:
        """Returns the most tokens in a row, not counting training rows after the first epochs."""
        return _check(self.small())

    def content(self) -> Use | None:
        """That of its arrays, unless its name and the files that its settings name decide it."""
        if self.family and not os.path.isdir(str(self.options.get("source") or "")):  # noqa: PTH112
            return None
        family, name = self.family, self.name
        usual = family.defaults(name) if family else parameters_of(load_object(name))
        options = unusual(self.options, usual)
        what = [own_name(self.name), stored_options(options), self.drawing.seed, self.drawing.sizes]
        return Use(self.name, identify(what), lambda: _content(self.make()))


def forget_tasks() -> None:
    """A factory may read anything, so nothing is kept from one command to the next."""
    for kept in (_make, _sizes, _check, _content):
        kept.cache_clear()


def seen_in_training(task: Task, data: Any, epochs: int) -> float:
    """The share of the rows whose tokens are those of a training row in the first `epochs`."""
    draw, rows = task.train, list(rows_of(data))
    unseen = set(rows)
    for train in map(draw, range(epochs)) if callable(draw) else [draw]:
        unseen.difference_update(rows_of(train))
    return sum(row not in unseen for row in rows) / len(rows)


def rows_of(data: Any) -> Iterator[bytes]:
    """The tokens of each row without its padding, four bytes to a token."""
    tokens = np.asarray(data.tokens).astype(np.int32)
    return (row[:n].tobytes() for row, n in zip(tokens, np.asarray(data.lengths), strict=True))


@functools.lru_cache(maxsize=3)
def _make(source: TaskSource) -> Task:
    name, seed = source.name, source.drawing.seed
    if source.family:
        try:
            task = source.family(**source.options).task(name, source.drawing)
        except ValueError as error:
            raise ExperimentError(str(error)) from error
    else:
        options = json.loads(json.dumps(source.options))  # a factory may change what it is given
        task = call(name, load_object(name), seed, {"seed": seed} | options)
    if not isinstance(task, Task):
        raise ExperimentError(f"{name} returned a {type(task).__name__}, not a Task.")
    _check_fields(task)
    task = replace(task, vocab_size=int(task.vocab_size), num_classes=int(task.num_classes))
    if callable(draw := task.train):

        def fresh(epoch: int) -> Any:
            own = int(np.random.SeedSequence([seed, epoch, 1]).generate_state(1)[0])
            return call(f"The train of {name}", lambda epoch: draw(epoch), own, {"epoch": epoch})

        task = replace(task, train=fresh)
    if use := source.content():
        confirm(use, _content(task))
    return task


@functools.lru_cache(maxsize=1)
def _content(task: Task) -> str:
    draw, found = task.train, [identify([task.vocab_size, task.num_classes])]
    epochs = map(draw, range(_EPOCHS_HASHED)) if callable(draw) else [draw]
    # It may have data for fewer epochs. Any other fault is for the checks to explain.
    with suppress(AttributeError, TypeError, ValueError):
        for data in chain([task.validation], task.tests.values(), epochs):
            found.append(identify_arrays(getattr(data, name) for name in _ARRAYS))
    return identify(found)


@functools.cache
def _sizes(source: TaskSource) -> tuple[int, int]:
    task = source.make()
    return task.vocab_size, task.num_classes


@functools.cache
def _check(source: TaskSource) -> int:
    return _check_content(source.make(), source.name)


def _check_fields(task: Task) -> None:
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


def _check_content(task: Task, label: str) -> int:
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
    return max(int(np.max(data.lengths)) for data in parts.values())


def _targets_are_tokens(data: Any) -> bool:
    positions, targets = np.asarray(data.positions), np.asarray(data.targets)
    if targets.ndim == 3:
        targets = np.where(targets.max(-1) == 1, targets.argmax(-1), targets.shape[-1] << 32)
    own = np.take_along_axis(np.asarray(data.tokens), np.maximum(positions, 0), axis=1)
    return bool((own == targets)[(positions >= 0) & (targets >= 0)].all())
