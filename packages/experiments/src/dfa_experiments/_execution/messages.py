"""What the scheduler and its workers tell each other, and whom an error belongs to."""

import signal
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from dfa_experiments._base.errors import is_disk_failure
from dfa_experiments._base.records import Result
from dfa_experiments._planning.groups import Group
from dfa_experiments._planning.plan import PlannedRun
from dfa_experiments._storage.folder import Folder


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


def failure_of(error: Exception, folder: Folder) -> Result:
    """An error of the disk or the device is raised again, since the run may be blameless."""
    if is_disk_failure(error, folder.path) or is_device_failure(error):
        raise error
    return as_result(error)


def as_result(error: BaseException) -> Result:
    return Result(
        error=f"{type(error).__name__}: {error}",
        traceback="".join(traceback.format_exception(error)),
    )


def is_device_failure(error: BaseException | None) -> bool:
    """By name, because a study need not load torch. Triton and cuBLAS raise RuntimeError."""
    while error is not None:
        if type(error).__name__ in ("OutOfMemoryError", "AcceleratorError"):
            return True
        if isinstance(error, RuntimeError) and str(error).startswith(
            ("CUDA error", "Triton Error [CUDA]")
        ):
            return True
        error = error.__cause__
    return False


def fail(runs: Iterable[PlannedRun], folder: Folder, failure: Result) -> None:
    for run in runs:
        if not folder.has_result(run.entry.id):
            folder.write_result(run.entry.id, failure)


def cause_of_death(code: int | None) -> Result:
    if code is None or code >= 0:
        return Result(error=f"The run's process exited with code {code}.")
    hint = " The machine may have run out of memory." if code == -9 else ""
    return Result(
        error=f"The run's process was ended by signal {-code} ({signal.strsignal(-code)}).{hint}"
    )


def disk_message(folder: Folder, error: object) -> str:
    return (
        f"Cannot write to {folder.path}: {error}. Finished work is kept: "
        "make room, then run the same command again."
    )
