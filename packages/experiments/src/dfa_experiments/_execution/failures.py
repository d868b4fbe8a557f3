"""Whom an error belongs to: a run, the disk or the device."""

import signal
import traceback
from collections.abc import Iterable

from dfa_experiments._base.errors import is_disk_failure
from dfa_experiments._base.records import Result
from dfa_experiments._planning.plan import PlannedRun
from dfa_experiments._storage.folder import Folder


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
