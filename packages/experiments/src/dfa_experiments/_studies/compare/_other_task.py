"""Settings that test a trained model on another task than its own."""

from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from dfa_experiments._api.task import Task
from dfa_experiments._base.contents import Use
from dfa_experiments._base.errors import ExperimentError, warn
from dfa_experiments._base.user_code import own_code
from dfa_experiments._tasks import registry
from dfa_experiments._tasks.source import TaskSource, rows_of
from dfa_experiments._tasks.trajectories import is_new, is_trajectories
from dfa_experiments._work.in_context import InContextSettings
from dfa_experiments._work.settings import TaskName, TaskOptions
from icl_data import TrajectorySplits

_ROWS_COMPARED = 200
_MORE_THAN_CHANCE = 0.1


class TestedSettings(InContextSettings):
    _takes_recipes = True

    test: TaskName | None = None
    """The task whose tests are scored, if not the training's. It needs no new training."""
    test_options: TaskOptions = Field(default_factory=dict)
    """Passed to that task, in place of the task.* setting of the same name."""

    @model_validator(mode="after")
    def _known_test_options(self) -> Self:
        registry.check_task_options("test", self.test or self.task, self.test_options)
        return self

    def tested(self, trained: Task) -> Task:
        """The task to score: the other one's tests, beside the data that the model learned from."""
        source = self._test_source()
        if source is None:
            return trained
        task = replace(source.make(), train=trained.train)
        if not is_trajectories(source.name) or source.options.get("disjoint") == "none":
            return task
        # Each draw keeps only its own splits apart.
        drawn = [stage.data for stage in self._tasks() if isinstance(stage.data, TrajectorySplits)]
        known = [part for splits in drawn for part in (splits.train, splits.validation)]
        test: Any = task.tests[""]
        test = test.subset(is_new(test, known, source.options.get("disjoint") == "renaming"))
        if not len(test):
            raise ExperimentError("Every test automaton is a training one. Set test.disjoint=none.")
        learned = trained.data.train if isinstance(trained.data, TrajectorySplits) else None
        splits = None if learned is None else TrajectorySplits(learned, task.data.validation, test)
        return replace(task, tests={"": test}, data=splits)

    def _test_source(self) -> TaskSource | None:
        if self.test is None and not self.test_options:
            return None
        name, own, drawing = self.test or self.task, dict(self.test_options), self._drawing()
        family = registry.family_of(name)
        options = registry.inherited(name, self.task_options, self.task)
        if family and family.length_option in own and not any(k.startswith("test_") for k in own):
            drawing = replace(drawing, test_length=own.pop(family.length_option))  # type: ignore[arg-type]
        source = registry.sources([*self._stages(), (name, options | own)], drawing)[-1]
        return source if family else _on_its_own_stream(source, self._sources()[-1])

    def _contents(self) -> dict[str, Use]:
        source = self._test_source()
        use = source and source.content()
        return super()._contents() | ({"test": use} if use else {})

    def _revisions(self) -> dict[str, str]:
        found = super()._revisions()
        source = None if "faulty" in found else self._test_source()
        moved = source and source.drawing.seed != self.data_seed
        return found | ({"test seed": str(source.drawing.seed)} if source and moved else {})

    def _check(self) -> None:
        if (source := self._test_source()) is None:
            return
        length, sizes = source.check(), self._sizes()
        for kind, need, have in zip(("tokens", "classes"), source.sizes(), sizes, strict=True):
            if need > have:
                raise ExperimentError(
                    f"The test task {source.name} needs {need} {kind}, and the model is trained "
                    f"with {have}. Train on a task whose vocabulary covers it."
                )
        if own_code(self.model, self.model_options):
            from dfa_experiments._work import sequence_model

            own = self.training(0).settings
            sequence_model.check(own.model, own.model_options, sizes, length, "cpu")
        redrawn = source.name != self.task or {"disjoint", "files"} & self.test_options.keys()
        if is_trajectories(source.name) and self.task_options.get("fresh") and redrawn:
            warn(
                "With task.fresh, training may draw the automata of another test task of its size."
            )
        if source.drawing.seed != self.data_seed:
            warn(
                f"With the data's seed, the tests of {source.name} would repeat its training "
                "tokens, so they are drawn with another. If the seed also decides what is to be "
                "learned, they are then of another task: draw each split from a stream of its own."
            )


@lru_cache(maxsize=64)
def _on_its_own_stream(test: TaskSource, trained: TaskSource) -> TaskSource:
    """With another seed if, with the same, the tests replay random numbers that training used.

    Otherwise the seed stays, since it may also decide the rule that the model has learned.
    """
    task = trained.make()
    train = task.train(0) if callable(task.train) else task.train
    text = b"".join([*rows_of(train), *rows_of(task.validation)])
    window = 4 * int(np.max(train.lengths))

    def replayed(source: TaskSource) -> float:
        tests = source.make().tests.values() or [source.make().validation]
        rows = (islice(rows_of(data), _ROWS_COMPARED) for data in tests)
        return max(float(np.mean([row[:window] in text for row in own])) for own in rows)

    seed = int(np.random.SeedSequence([test.drawing.seed, 2]).generate_state(1)[0])
    other = replace(test, drawing=replace(test.drawing, seed=seed))
    same = replayed(test)
    return (
        other if same > _MORE_THAN_CHANCE and same > replayed(other) + _MORE_THAN_CHANCE else test
    )
