"""A task before it is made: a factory and its arguments."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dfa_experiments._api.task import Task
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.factories import call
from dfa_experiments._tasks.checks import check_content, check_fields
from dfa_experiments._tasks.named_files import stored_options


@dataclass(frozen=True, eq=False)
class TaskSource:
    """Equal sources give the same data, so the last few tasks are kept.

    Attributes:
        trial: Arguments with which the factory makes a small task of the same sizes, for checks.
    """

    name: str
    factory: Callable[..., Task]
    seed: int
    arguments: dict[str, Any]
    trial: dict[str, Any] = field(default_factory=dict)

    def make(self) -> Task:
        return _make(self.name, self.factory, self.seed, *_frozen(self.arguments))

    def small(self) -> "TaskSource":
        return replace(self, arguments=self.arguments | self.trial)

    def sizes(self) -> tuple[int, int]:
        """The numbers of tokens and of classes. Asking again displaces no task that is kept."""
        return _sizes(self.name, self.factory, self.seed, *_frozen(self.small().arguments))

    def check(self) -> tuple[int, int]:
        """Returns the numbers of tokens and of classes."""
        return _check(self.name, self.factory, self.seed, *_frozen(self.small().arguments))


def forget_tasks() -> None:
    """A factory may read anything, so nothing is kept from one command to the next."""
    _make.cache_clear()
    _sizes.cache_clear()
    _check.cache_clear()


def _frozen(arguments: dict[str, Any]) -> tuple[str, str]:
    return json.dumps(arguments), json.dumps(stored_options(arguments))


@functools.lru_cache(maxsize=3)
def _make(name: str, factory: Callable[..., Task], seed: int, arguments: str, _files: str) -> Task:
    task = call(name, factory, seed, {"seed": seed} | json.loads(arguments))
    if not isinstance(task, Task):
        raise ExperimentError(f"{name} returned a {type(task).__name__}, not a Task.")
    check_fields(task)
    task = replace(task, vocab_size=int(task.vocab_size), num_classes=int(task.num_classes))
    if not callable(draw := task.train):
        return task

    def fresh(epoch: int) -> Any:
        own = int(np.random.SeedSequence([seed, epoch, 1]).generate_state(1)[0])
        return call(f"The train of {name}", lambda epoch: draw(epoch), own, {"epoch": epoch})

    return replace(task, train=fresh)


@functools.cache
def _sizes(
    name: str, factory: Callable[..., Task], seed: int, arguments: str, files: str
) -> tuple[int, int]:
    task = _make(name, factory, seed, arguments, files)
    return task.vocab_size, task.num_classes


@functools.cache
def _check(
    name: str, factory: Callable[..., Task], seed: int, arguments: str, files: str
) -> tuple[int, int]:
    check_content(_make(name, factory, seed, arguments, files), name)
    return _sizes(name, factory, seed, arguments, files)
