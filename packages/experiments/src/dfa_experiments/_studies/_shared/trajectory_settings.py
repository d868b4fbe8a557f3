"""The settings of studies that look into the automata behind the samples."""

from typing import Self

from pydantic import model_validator

from dfa_experiments._tasks.trajectories import TrajectoryOptions, is_trajectories
from dfa_experiments._work.in_context import InContextSettings
from icl_data import TrajectorySplits, TrajectoryTask

_LENGTHS = ("num_demos", "demo_steps", "query_steps", "variation")


class TrajectorySettings(InContextSettings):
    """Random automata of one size, with every state shown."""

    @model_validator(mode="after")
    def _plain_trajectories(self) -> Self:
        if (
            not is_trajectories(self.task)
            or "+" in self.task
            or self.task_options.keys() - {*_LENGTHS, "disjoint"}
        ):
            raise ValueError(
                "This study examines the automata of a task such as 5S5A, and of the task.* "
                f"settings takes only {', '.join(_LENGTHS)} and disjoint. Use icl-compare for "
                "any other task."
            )
        return self

    def trajectory_task(self) -> TrajectoryTask:
        options = TrajectoryOptions.model_validate(self.task_options)
        return options.tasks(self.task, kind=self.automata, absorbing=self.absorbing)[0]

    def splits(self, *, absorbing: bool) -> TrajectorySplits:
        """The task's data, as it is with this value of `absorbing`."""
        splits: TrajectorySplits = (
            self.model_copy(update={"absorbing": absorbing})._sources()[-1].make().data
        )
        return splits
