"""The settings of the state-tracking study."""

import math
from collections.abc import Collection
from typing import Self

from pydantic import Field, model_validator

from dfa_experiments._base.errors import warn
from dfa_experiments._tasks.named import options_of
from dfa_experiments._tasks.tracking import TrackingOptions
from dfa_experiments._work.in_context import InContextSettings
from dfa_experiments._work.in_context_settings import TaskName

LINEAR = ["mamba2", "deltanet", "deltaproduct"]


class TrackingSettings(InContextSettings):
    task: TaskName = "parity"
    """parity, arithmetic-5, a group such as Z7, S3 or A5, or automaton with task.source=."""
    max_queries: int = Field(20_000, ge=100)
    """The words that the extraction may ask."""

    @model_validator(mode="after")
    def _tracks_states(self) -> Self:
        if options_of(self.task) is not TrackingOptions:
            raise ValueError(f"{self.task} has no automaton to track. Use icl-compare for it.")
        return self

    def _check(self) -> None:
        task = TrackingOptions.model_validate(self.task_options)
        epochs = self.epochs
        if self.max_steps is not None:
            epochs = math.ceil(self.max_steps / math.ceil(self.train_samples / self.batch_size))
        if (longest := task.length_in(epochs - 1)) < task.length:
            warn(
                f"The training words grow to only {longest} of task.length={task.length} symbols "
                f"before training ends. Train for longer, or set task.growth below {epochs}."
            )

    @classmethod
    def _fitted(cls, values: dict[str, object], given: Collection[str]) -> dict[str, object]:
        """A preset's sizes and rate are for the linear models. Any other keeps its own."""

        def is_meant(key: str) -> bool:
            if key == "model.householders":
                return values["model"] == "deltaproduct"
            return values["model"] in LINEAR or not (key == "lr" or key.startswith("model."))

        fitted = super()._fitted(values, given)
        return {key: value for key, value in fitted.items() if key in given or is_meant(key)}
