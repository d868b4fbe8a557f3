"""The in-context task of Agarwal et al.: predict an automaton's states from walks in the prompt."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

import dfa_core
import icl_data
from dfa_experiments._api.task import Task
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.identity import expand
from dfa_experiments._tasks.family import SAMPLES, Drawing, Family
from icl_data import TrajectorySet, TrajectorySplits, TrajectoryTask, Vocabulary

_SIZES = "[1-9][0-9]?S[1-9][0-9]?A"
_MOST_TOKENS_IN_A_SAMPLE = 50_000
_ORDERS = (2, 3)
_OF_AUTOMATA = {"disjoint": "tables", "files": None}

Mask = NDArray[np.bool_]


class TrajectoryOptions(Family):
    """The `task.*` settings. None stands for the value that the task's sizes give."""

    pattern = rf"{_SIZES}(\+{_SIZES})*"
    listed = "5S5A, for 5 states and 5 actions (1 to 99 each), or like 3S3A+5S5A for a mix"
    uses = ("automata", "absorbing", *SAMPLES)
    length_option = "query_steps"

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

    @classmethod
    def defaults(cls, name: str) -> dict[str, Any]:
        own = [vars(task) for task in cls.model_construct().tasks(name)]
        return {
            key: own[0][key] if len({task.get(key) for task in own} - {None}) == 1 else value
            for key, value in super().defaults(name).items()
        }

    @classmethod
    def recipe(cls, name: str, model: str) -> dict[str, object]:
        """Without the curriculum, or with the paper's init, a transformer stays on a plateau."""
        init: dict[str, object] = {"model.init": "shared"} if model == "transformer-52k" else {}
        return init | ({"curriculum": "3S3A"} if name == "5S5A" else {})

    def tokens(self, name: str, drawing: Drawing) -> int:
        tasks = self.tasks(name)
        table = max(task.num_states * task.num_actions for task in tasks)
        walks = max(t.num_demos * (t.demo_steps + 1) + t.query_steps for t in tasks)
        if (each := 2 * walks + 3 * table * self.table_in_prompt) > _MOST_TOKENS_IN_A_SAMPLE:
            raise ExperimentError(
                f"The task {name} is too large: a sample has about {each:,} tokens, and the limit "
                f"is {_MOST_TOKENS_IN_A_SAMPLE:,}. Lower task.demo_steps or task.query_steps."
            )
        tests = 2 * drawing.sizes[2] * (drawing.test_length or 0)
        return sum(drawing.sizes) * max(each, table) + tests

    def task(self, name: str, drawing: Drawing) -> Task:
        tasks = self.tasks(name, kind=drawing.kind, absorbing=drawing.absorbing)
        splits = icl_data.make_trajectories(
            tasks,
            sizes=drawing.sizes,
            vocabulary=drawing.vocabulary,
            seed=drawing.seed,
            automata=self.automata(),
            disjoint=self.disjoint,
        )
        test = splits.test
        if drawing.test_length is not None:
            test = test.with_query_steps(drawing.test_length, seed=drawing.seed)
        ngrams = {f"{n}-gram": partial(_ngram, order=n) for n in _ORDERS}
        return Task(
            vocab_size=splits.vocabulary.size,
            num_classes=splits.vocabulary.num_states,
            train=splits.fresh_train if self.fresh else splits.train,
            validation=splits.validation,
            tests={"": test},
            baselines={"solver": _solver, **ngrams},
            ceiling="solver" if test.solver_is_ceiling else None,
            data=splits,
        )

    def tasks(self, name: str, **more: Any) -> list[TrajectoryTask]:
        """One for each size in a name such as `3S3A+5S5A`."""
        changes = self.model_dump(exclude={"files", "disjoint", "fresh"}, exclude_none=True)
        return [TrajectoryTask.preset(part, **changes, **more) for part in name.split("+")]

    def automata(self) -> list[Any] | None:
        return None if self.files is None else [dfa_core.load(f) for f in expand(self.files)]


def is_trajectories(name: str) -> bool:
    return bool(re.fullmatch(TrajectoryOptions.pattern, name))


def shared_vocabulary(stages: Sequence[tuple[str, TrajectoryOptions]]) -> Vocabulary:
    """One vocabulary for a whole curriculum, and never less than the paper's."""
    tasks = []
    for name, options in stages:
        own = options.tasks(name)
        tasks += [
            replace(own[0], num_states=automaton.num_states, num_actions=len(automaton.alphabet))
            for automaton in options.automata() or ()
        ] or own
    return Vocabulary.covering(*tasks, "5S5A")


def may_share_automata(
    stage: tuple[str, Mapping[str, Any]], task: tuple[str, Mapping[str, Any]]
) -> bool:
    """Whether a stage may train on a task's held-out automata. A draw keeps its own apart."""
    (name, own), (other, its) = stage, task
    if not (is_trajectories(name) and is_trajectories(other)) or its.get("disjoint") == "none":
        return False
    alike = all(own.get(k, usual) == its.get(k, usual) for k, usual in _OF_AUTOMATA.items())
    sizes = set(name.split("+")) & set(other.split("+"))
    return not (name == other and alike) and bool(sizes or own.get("files") or its.get("files"))


def is_new(data: TrajectorySet, known: Sequence[TrajectorySet], renaming: bool = False) -> Mask:
    """For each sample, whether no known sample has its automaton, or one that renames it."""
    if renaming:
        return np.asarray(~np.any([data.is_renamed(part) for part in known], axis=0))
    keys = {_key(table) for part in known for table in part.tables}
    return np.array([_key(table) not in keys for table in data.tables])


def kept_apart(stage: Task, task: Task, renaming: bool) -> Task:
    """The stage without the automata that the task holds out. Other samples take their places."""

    def cleared(data: Any) -> TrajectorySet:
        rows = np.flatnonzero(is_new(data, (task.data.validation, task.data.test), renaming))
        if not len(rows):
            raise ExperimentError(
                "the task holds out every automaton of the curriculum. Choose another curriculum."
            )
        return cast(TrajectorySet, data.subset(np.resize(rows, len(data))))

    draw, validation = stage.train, cleared(stage.validation)
    splits = TrajectorySplits(cleared(stage.data.train), validation, stage.data.test)
    train = (lambda epoch: cleared(draw(epoch))) if callable(draw) else splits.train
    return replace(stage, train=train, validation=validation, data=splits)


def _key(table: NDArray[np.int64]) -> tuple[int, bytes]:
    return int((table[0] >= 0).sum()), table[table >= 0].tobytes()


def _solver(data: TrajectorySet) -> Any:
    return data.solver_predictions("learning")


def _ngram(data: TrajectorySet, order: int) -> Any:
    return icl_data.ngram_predictions(data, order, num_classes=data.vocabulary.num_states)
