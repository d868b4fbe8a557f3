"""The in-context task of Agarwal et al.: predict an automaton's states from walks in the prompt."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pydantic import Field

import dfa_core
import icl_data
from dfa_experiments._api.settings import Settings
from dfa_experiments._api.task import Task
from dfa_experiments._tasks.named_files import expand
from icl_data import TrajectorySet, TrajectoryTask, Vocabulary

SIZES = re.compile(r"([1-9][0-9]?)S([1-9][0-9]?)A")

Kind = Literal["spanning", "uniform"]

_ORDERS = (2, 3)


class TrajectoryOptions(Settings):
    """The `task.*` settings. None stands for the value that the task's sizes give."""

    num_demos: int | None = Field(None, ge=0, strict=True)
    demo_steps: int | None = Field(None, ge=0, strict=True)
    query_steps: int | None = Field(None, ge=1, strict=True)
    variation: float | None = Field(None, ge=0, le=1, strict=True)
    hidden: float = Field(0.0, ge=0, le=1, strict=True)
    noise: float = Field(0.0, ge=0, le=1, strict=True)
    table_in_prompt: bool = False
    files: str | list[str] | None = None
    disjoint: Literal["tables", "renaming", "none"] = "tables"
    fresh: bool = False

    def tasks(self, name: str, kind: Kind, absorbing: bool = False) -> list[TrajectoryTask]:
        """One for each size in a name such as `3S3A+5S5A`."""
        changes = self.model_dump(exclude={"files", "disjoint", "fresh"}, exclude_none=True)
        return [
            TrajectoryTask.preset(part, kind=kind, absorbing=absorbing, **changes)
            for part in name.split("+")
        ]

    def automata(self) -> list[Any] | None:
        return None if self.files is None else [dfa_core.load(f) for f in expand(self.files)]


def is_trajectories(name: str) -> bool:
    return all(SIZES.fullmatch(part) for part in name.split("+"))


def shared_vocabulary(stages: Sequence[tuple[str, TrajectoryOptions]]) -> Vocabulary:
    """One vocabulary for a whole curriculum, and never less than the paper's."""
    tasks = []
    for name, options in stages:
        own = options.tasks(name, "spanning")
        tasks += [
            replace(own[0], num_states=automaton.num_states, num_actions=len(automaton.alphabet))
            for automaton in options.automata() or ()
        ] or own
    return Vocabulary.covering(*tasks, "5S5A")


def make(
    seed: int,
    name: str,
    kind: Kind,
    absorbing: bool,
    sizes: list[int],
    vocabulary: dict[str, Any],
    test_steps: int | None = None,
    trial: bool = False,
    **options: Any,
) -> Task:
    """`test_steps` lengthens the test's queries alone. A `trial` has one sample in each split."""
    chosen = TrajectoryOptions(**options)
    tasks = chosen.tasks(name, kind, absorbing)
    splits = icl_data.make_trajectories(
        tasks if len(tasks) > 1 else tasks[0],
        sizes=[len(tasks)] * 3 if trial else sizes,
        vocabulary=Vocabulary(**vocabulary),
        seed=seed,
        automata=chosen.automata(),
        disjoint=chosen.disjoint,
    )
    test = splits.test
    if test_steps is not None:
        test = test.with_query_steps(test_steps, seed=seed)
    return Task(
        vocab_size=splits.vocabulary.size,
        num_classes=splits.vocabulary.num_states,
        train=splits.fresh_train if chosen.fresh else splits.train,
        validation=splits.validation,
        tests={"": test},
        baselines={"solver": _solver} | {f"{n}-gram": partial(_ngram, order=n) for n in _ORDERS},
        ceiling="solver" if test.solver_is_ceiling else None,
        data=splits,
    )


def _solver(data: TrajectorySet) -> Any:
    return data.solver_predictions("learning")


def _ngram(data: TrajectorySet, order: int) -> Any:
    return icl_data.ngram_predictions(data, order, num_classes=data.vocabulary.num_states)
