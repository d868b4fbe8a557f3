"""The settings of the state-tracking study."""

from collections.abc import Collection
from typing import Self

from pydantic import Field, model_validator

from dfa_experiments._tasks.registry import family_of
from dfa_experiments._tasks.tracking import TrackingOptions
from dfa_experiments._work.in_context import InContextSettings
from dfa_experiments._work.settings import TaskName

LINEAR = ["mamba2", "deltanet", "deltaproduct"]


class TrackingSettings(InContextSettings):
    task: TaskName = "parity"
    """parity, arithmetic-5, a group such as Z7, S3 or A5, or automaton with task.source=."""
    max_queries: int = Field(20_000, ge=100)
    """The words that the extraction may ask."""

    @model_validator(mode="after")
    def _tracks_states(self) -> Self:
        if family_of(self.task) is not TrackingOptions:
            raise ValueError(f"{self.task} has no automaton to track. Use icl-compare for it.")
        return self

    @classmethod
    def _fitted(cls, values: dict[str, object], given: Collection[str]) -> dict[str, object]:
        """A preset's sizes and rate are for the linear models. Any other keeps its own."""

        def is_meant(key: str) -> bool:
            if key == "model.householders":
                return values["model"] == "deltaproduct"
            return values["model"] in LINEAR or not (key == "lr" or key.startswith("model."))

        fitted = super()._fitted(values, given)
        return {key: value for key, value in fitted.items() if key in given or is_meant(key)}
