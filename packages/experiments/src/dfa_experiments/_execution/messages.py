"""What the scheduler and its worker processes tell each other."""

from dataclasses import dataclass, field, replace
from typing import Literal

from dfa_experiments._base.records import Result
from dfa_experiments._planning.groups import Group
from dfa_experiments._planning.plan import PlannedRun


@dataclass(frozen=True)
class Assignment:
    """One stage of the work on some runs of a group.

    Attributes:
        index: The group's number.
        stage: "loading" only imports torch and the study's code.
        share: The part of the device that it takes; None if it must have its worker to itself.
        hardware: That on which the models were trained, if it is known.
    """

    index: int
    group: Group
    stage: Literal["loading", "training", "measuring"]
    share: float | None = None
    hardware: dict[str, str] = field(default_factory=dict)

    def of(self, runs: list[PlannedRun]) -> "Assignment":
        return replace(self, group=replace(self.group, runs=runs))


@dataclass(frozen=True)
class Trained:
    """These runs can be measured. `needs` has the keys of each one's models, by its id."""

    index: int
    needs: dict[str, tuple[str, ...]]
    hardware: dict[str, str]


@dataclass(frozen=True)
class Done:
    """`failure` is that of any run which has come no further. `seconds` are by phase."""

    index: int
    failure: Result | None
    seconds: dict[str, float]


@dataclass(frozen=True)
class DiskFailed:
    error: str


@dataclass(frozen=True)
class DeviceFailed:
    """A worker's last words: after an error of CUDA, only a new process can use the device."""

    failure: Result


Message = Trained | Done | DiskFailed | DeviceFailed
