"""The settings of studies that look into the automata behind the samples."""

from typing import ClassVar, Self

from pydantic import model_validator

from dfa_experiments._tasks.trajectories import is_trajectories
from dfa_experiments._work.in_context import InContextSettings


class TrajectorySettings(InContextSettings):
    """Random automata of one size."""

    _refused: ClassVar[set[str]] = {"files", "hidden", "noise", "table_in_prompt"}
    """The `task.*` settings with which the study's measures would mean nothing."""

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        one_size = is_trajectories(self.task) and "+" not in self.task
        if not one_size or any(map(self.task_options.get, self._refused)):
            raise ValueError(
                "This study examines the automata of a task such as 5S5A, without "
                f"task.{', task.'.join(sorted(self._refused))}. Use icl-compare for any other task."
            )
        return self
