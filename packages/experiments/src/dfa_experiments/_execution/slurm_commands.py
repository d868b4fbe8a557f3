"""Slurm's own commands, shielded from the variables with which users adjust their output."""

import getpass
import os
import re
import subprocess
from typing import NamedTuple

_USUAL_TASKS = 1000  # Slurm's default MaxArraySize is 1001.


class QueuedJob(NamedTuple):
    name: str
    waits_for: str | None
    """Slurm's reason, for a job that is pending."""


def queued(name: str | None = None) -> list[QueuedJob] | None:
    """This user's live jobs, or those of one name. None when the controller does not answer."""
    answer = _run("squeue", "--noheader", "--all", "--format=%T|%r|%j", *_mine(name))
    if answer is None:
        return None
    rows = (line.split("|", 2) for line in answer.splitlines() if line.count("|") > 1)
    return [QueuedJob(job, reason if state == "PENDING" else None) for state, reason, job in rows]


def cancel(name: str) -> None:
    # submitit's jobs ignore the SIGTERM of a plain scancel.
    for signal in (["--full", "--signal=KILL", "--state=RUNNING"], []):
        _run("scancel", *signal, *_mine(name))


def most_tasks() -> int:
    """In one array. 1 on a cluster that allows no arrays, since one task is submitted plainly."""
    config = _run("scontrol", "show", "config") or ""
    limits = re.findall(r"(?:^MaxArraySize\s*= |max_array_tasks=)(\d+)", config, re.MULTILINE)
    return max(1, min([_USUAL_TASKS, *map(int, limits)]))


def _mine(name: str | None) -> list[str]:
    return [f"--user={getpass.getuser()}", *([f"--name={name}"] if name else [])]


def _run(*command: str) -> str | None:
    own = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        answer = subprocess.run(command, capture_output=True, text=True, check=True, env=own)
    except (OSError, subprocess.CalledProcessError):
        return None
    return answer.stdout
