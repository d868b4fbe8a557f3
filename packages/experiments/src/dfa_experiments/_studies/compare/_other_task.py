"""Settings that test a trained model on another task than its own."""

from dataclasses import replace
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from dfa_experiments._api.task import Task
from dfa_experiments._base.errors import ExperimentError, warn
from dfa_experiments._tasks import catalogue
from dfa_experiments._tasks.source import TaskSource
from dfa_experiments._tasks.trajectories import is_trajectories
from dfa_experiments._work.in_context import InContextSettings
from dfa_experiments._work.in_context_settings import TaskName, TaskOptions
from icl_data import TrajectorySet, TrajectorySplits


class TestedSettings(InContextSettings):
    test: TaskName | None = None
    """The task whose tests are scored, if not the training's. It needs no new training."""
    test_options: TaskOptions = Field(default_factory=dict)
    """Passed to that task, in place of the task.* setting of the same name."""

    @model_validator(mode="after")
    def _known_test_options(self) -> Self:
        catalogue.check_task_options("test", self.test or self.task, self.test_options)
        return self

    def tested(self, trained: Task) -> Task:
        """The task to score, given the one that the model was trained on."""
        source = self._test_source()
        if source is None:
            return trained
        task = source.make()
        if not is_trajectories(source.name) or source.arguments.get("disjoint") == "none":
            return task
        # Each draw keeps only its own splits apart.
        drawn = [stage.make().data for stage in self._sources()]
        parts = (
            p for d in drawn if isinstance(d, TrajectorySplits) for p in (d.train, d.validation)
        )
        known = {_key(table) for part in parts for table in part.tables}
        test = cast(TrajectorySet, task.tests[""])
        test = test.subset([_key(table) not in known for table in test.tables])
        if not len(test):
            raise ExperimentError("Every test automaton is a training one. Set test.disjoint=none.")
        learned = trained.data.train if isinstance(trained.data, TrajectorySplits) else None
        splits = None if learned is None else TrajectorySplits(learned, task.data.validation, test)
        return replace(task, tests={"": test}, data=splits)

    def _test_source(self) -> TaskSource | None:
        if self.test is None and not self.test_options:
            return None
        name, own = self.test or self.task, dict(self.test_options)
        if is_trajectories(name) and "query_steps" in own:
            own["test_steps"] = own.pop("query_steps")
        options = catalogue.inherited(name, self.task_options, self.task) | own
        return catalogue.sources([*self._stages(), (name, options)], self._drawing())[-1]

    def _check(self) -> None:
        if (source := self._test_source()) is None:
            return
        needed, sizes = source.check(), [stage.check() for stage in self._sources()]
        for kind, need, *have in zip(("tokens", "classes"), needed, *sizes, strict=True):
            if need > max(have):
                raise ExperimentError(
                    f"The test task {source.name} needs {need} {kind}, and the model is trained "
                    f"with {max(have)}. Train on a task whose vocabulary covers it."
                )
        redrawn = source.name != self.task or {"disjoint", "files"} & self.test_options.keys()
        if is_trajectories(source.name) and self.task_options.get("fresh") and redrawn:
            warn(
                "With task.fresh, training may draw the automata of another test task of its size."
            )


def _key(table: NDArray[np.int64]) -> tuple[int, bytes]:
    return int((table[0] >= 0).sum()), table[table >= 0].tobytes()
