"""Groups as a Slurm job array, through submitit.

Results come back through the run folder, and the queue is read with `squeue`, so a cluster needs
no accounting database. A job that is requeued resumes like any other interrupted run.
"""

import getpass
import logging
import math
import os
import re
import shutil
import subprocess
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

from dfa_experiments._base.errors import DamagedFile, ExperimentError, warn
from dfa_experiments._base.records import Result, SlurmRecord
from dfa_experiments._execution.local import (
    MOST_STREAMS,
    Sharing,
    have_bf16,
    keep_busy,
    share_machine,
)
from dfa_experiments._execution.messages import fail
from dfa_experiments._execution.progress import Display
from dfa_experiments._execution.scheduling import run_in_workers
from dfa_experiments._execution.slurm_settings import SlurmSettings
from dfa_experiments._planning.groups import Group
from dfa_experiments._storage.folder import Folder

_NAME = "experiments-"
_MOST_TIMEOUTS = 20
_MOST_SECONDS_BETWEEN_POLLS = 30.0
_NO_BF16 = (
    "precision=auto took bf16, which this node's GPU lacks. Choose another GPU with "
    "slurm.gpu_type, or give precision=float32 and a new --out."
)
_USUAL_TASKS = 1000  # Slurm's default MaxArraySize is 1001.


def check_slurm() -> None:
    if find_spec("submitit") is None:
        raise ExperimentError(
            "--executor slurm needs the extra `slurm` of dfa-experiments: pip install submitit"
        )
    if not shutil.which("sbatch"):
        raise ExperimentError("--executor slurm needs Slurm's `sbatch`, which is not on the PATH.")


def jobs_at_work(folder: Folder) -> str | None:
    """The name of the jobs that an earlier command left working on the folder, if any."""
    path = folder.slurm / "jobs.json"
    if not path.is_file() or not shutil.which("squeue"):
        return None
    try:
        name = SlurmRecord.read(path).job_name
    except DamagedFile:
        others = _queued()
        if others is None or any(job.name.startswith(_NAME) for job in others):
            raise  # They may be this folder's.
        warn(f"{path} is damaged. None of your studies is in Slurm's queue, so it is dropped.")
        path.unlink()
        return None
    queued = _queued(name)
    if queued is None:
        raise ExperimentError(
            f"`squeue` fails, so the Slurm jobs {name} may still be working in {folder.path}. "
            f"If they are not, delete {path}."
        )
    return name if queued else None


def await_jobs(name: str, folder: Folder, display: Display) -> None:
    """Ctrl-C cancels the jobs. Any other end of this process leaves them running."""
    pause, told = 1.0, set[str | None]()
    try:
        while (jobs := _queued(name)) != []:
            # While some tasks run, the others wait their turn, which needs no telling.
            reasons = {job.waits_for for job in jobs or ()}
            if reasons and reasons.isdisjoint([None, "None"]) and reasons != told:
                told = reasons
                display.say(f"Slurm keeps the jobs pending: {', '.join(sorted(map(str, told)))}")
            for _ in range(round(pause)):
                display()
                time.sleep(1)
            pause = min(pause * 1.1, _MOST_SECONDS_BETWEEN_POLLS)
    except KeyboardInterrupt:
        _cancel(name)
        raise
    (folder.slurm / "jobs.json").unlink(missing_ok=True)


@dataclass(frozen=True)
class JobArray:
    settings: SlurmSettings
    device: str
    at_once: int | None
    sharing: Sharing
    assumes_bf16: bool = False
    """Whether `precision=auto` took bf16 without having seen the nodes' GPUs."""

    def run(self, groups: Mapping[int, Group], folder: Folder, display: Display) -> None:
        # The name is stored first, so that no job exists of which the folder does not know.
        name = f"{_NAME}{uuid.uuid4().hex[:8]}"
        SlurmRecord(job_name=name).write(folder.slurm / "jobs.json")
        shares = self.tasks(groups, most_tasks())
        jobs = self._submit(name, folder, shares)
        await_jobs(name, folder, display)
        for job, share in zip(jobs, shares, strict=True):
            lost = Result(error=f"Slurm job {job.job_id} ended first. See {job.paths.stdout}")
            fail((run for group in share.values() for run in group.runs), folder, lost)

    def tasks(self, groups: Mapping[int, Group], most: int) -> list[dict[int, Group]]:
        """Groups that are too small for a GPU share a task, as far as `--jobs` stay busy."""
        packs, room, spare = list[list[int]](), 0.0, len(groups) - (self.at_once or 1)
        least = 1 / (self.sharing.streams or MOST_STREAMS)
        for index, group in groups.items():
            share = max(group.share, least) if group.share and self.device != "cpu" else math.inf
            if spare > 0 and share <= room:
                packs[-1].append(index)
                room, spare = room - share, spare - 1
            else:
                packs.append([index])
                room = self.settings.gpus - share
        tasks = (packs[i::most] for i in range(min(len(packs), most)))
        return [{index: groups[index] for pack in task for index in pack} for task in tasks]

    def _submit(self, name: str, folder: Folder, shares: list[dict[int, Group]]) -> list[Any]:
        import submitit
        from submitit.core.utils import FailedJobError

        executor = submitit.SlurmExecutor(folder.slurm, max_num_timeout=_MOST_TIMEOUTS)
        executor.update_parameters(
            job_name=name,
            wckey=None,
            time=self.settings.time,
            cpus_per_task=self.settings.cpus,
            array_parallelism=self.at_once or len(shares),
            stderr_to_stdout=True,
            # Since Slurm 22.05 srun does not inherit the cores from sbatch.
            srun_args=[f"--cpus-per-task={self.settings.cpus}"],
            additional_parameters={"requeue": True} | self.settings.sbatch_options(),
        )
        job = _Job(
            Folder(folder.path.resolve()),
            self.device,
            self.settings.cpus,
            self.assumes_bf16,
            self.sharing,
        )
        try:
            kept = self.settings.inherited_variables()
            with submitit.helpers.clean_env():
                os.environ.update(kept)
                return executor.map_array(job, shares)
        except FailedJobError as error:
            raise ExperimentError(f"Slurm refused the jobs: {str(error).strip()}") from None
        except KeyboardInterrupt:
            _cancel(name)
            raise


@dataclass(frozen=True)
class _Job:
    folder: Folder
    device: str
    cpus: int
    assumes_bf16: bool = False
    sharing: Sharing = Sharing()  # noqa: RUF009

    def __call__(self, groups: dict[int, Group]) -> None:
        slots = share_machine(self.device, None)
        if self.assumes_bf16 and not have_bf16(slots.devices):
            for group in groups.values():
                fail(group.runs, self.folder, Result(error=_NO_BF16))
            return
        slots = keep_busy(slots, self.sharing, groups.values(), self.cpus)
        timing = run_in_workers(groups, self.folder, slots, tick=lambda: None)
        logging.getLogger("submitit").info(timing.describe())

    def checkpoint(self, groups: dict[int, Group]) -> object:
        """submitit calls this on pre-emption and at the time limit, and requeues what it gets."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, groups)


class _QueuedJob(NamedTuple):
    name: str
    waits_for: str | None
    """Slurm's reason, for a job that is pending."""


def _queued(name: str | None = None) -> list[_QueuedJob] | None:
    """This user's live jobs, or those of one name. None when the controller does not answer."""
    answer = _run("squeue", "--noheader", "--all", "--format=%T|%r|%j", *_mine(name))
    if answer is None:
        return None
    rows = (line.split("|", 2) for line in answer.splitlines() if line.count("|") > 1)
    return [_QueuedJob(job, reason if state == "PENDING" else None) for state, reason, job in rows]


def _cancel(name: str) -> None:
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
    """Shielded from the variables with which users adjust the output of Slurm's commands."""
    own = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        answer = subprocess.run(command, capture_output=True, text=True, check=True, env=own)
    except (OSError, subprocess.CalledProcessError):
        return None
    return answer.stdout
