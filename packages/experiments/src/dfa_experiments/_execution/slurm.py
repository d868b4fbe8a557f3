"""Groups as a Slurm job array, through submitit.

Results come back through the run folder, and the queue is read with `squeue`, so a cluster needs
no accounting database. A job that is requeued resumes like any other interrupted run.
"""

import getpass
import os
import shutil
import subprocess
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from pydantic import Field

from dfa_experiments._api.settings import Settings
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.records import Result, SlurmRecord
from dfa_experiments._execution.local import share_machine
from dfa_experiments._execution.workers import run_in_workers
from dfa_experiments._planning.groups import Group
from dfa_experiments._planning.overrides import Sweeps
from dfa_experiments._planning.resolve import resolve
from dfa_experiments._storage.folder import Folder

_MOST_TASKS = 1000  # Slurm's default MaxArraySize is 1001.
_MOST_TIMEOUTS = 20
_MOST_SECONDS_BETWEEN_POLLS = 30.0


class SlurmSettings(Settings):
    partition: str | None = None
    """The partition; the cluster's default if none."""
    gpus: int = Field(0, ge=0)
    """GPUs for each job."""
    cpus: int = Field(1, ge=1)
    """Cores for each job."""
    time: int = Field(240, ge=5)
    """Time limit in minutes. A job that reaches it is requeued and resumes."""
    memory: int | None = Field(None, ge=1)
    """Memory for each job in GB; the cluster's default if none."""
    account: str | None = None
    """The account to charge."""


def slurm_settings(sweeps: Sweeps) -> SlurmSettings:
    for key, values in sweeps.items():
        if len(values) > 1:
            raise ExperimentError(
                f"slurm.{key} cannot be swept. Put a value with commas in quotes."
            )
    return resolve(SlurmSettings, {key: values[0] for key, values in sweeps.items()}, "slurm.")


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
    name = SlurmRecord.read(path).job_name
    queued = _queued(name)
    if queued is None:
        raise ExperimentError(
            f"`squeue` fails, so the Slurm jobs {name} may still be working in {folder.path}. "
            f"If they are not, delete {path}."
        )
    return name if queued else None


def await_jobs(name: str, folder: Folder, tick: Callable[[], None]) -> None:
    """Ctrl-C cancels the jobs. Any other end of this process leaves them running."""
    pause = 1.0
    try:
        while _queued(name) is not False:
            for _ in range(round(pause)):
                tick()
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

    def run(self, groups: Mapping[int, Group], folder: Folder, tick: Callable[[], None]) -> None:
        # The name is stored first, so that no job exists of which the folder does not know.
        name = f"experiments-{uuid.uuid4().hex[:8]}"
        SlurmRecord(job_name=name).write(folder.slurm / "jobs.json")
        items = list(groups.items())
        shares = [dict(items[i::_MOST_TASKS]) for i in range(min(len(items), _MOST_TASKS))]
        jobs = self._submit(name, folder, shares)
        await_jobs(name, folder, tick)
        for job, share in zip(jobs, shares, strict=True):
            lost = Result(error=f"Slurm job {job.job_id} ended first. See {job.paths.stdout}")
            for run in (run for group in share.values() for run in group.runs):
                if not folder.has_result(run.entry.id):
                    folder.write_result(run.entry.id, lost)

    def _submit(self, name: str, folder: Folder, shares: list[dict[int, Group]]) -> list[Any]:
        import submitit
        from submitit.core.utils import FailedJobError

        executor = submitit.SlurmExecutor(folder.slurm, max_num_timeout=_MOST_TIMEOUTS)
        executor.update_parameters(
            job_name=name,
            partition=self.settings.partition,
            account=self.settings.account,
            time=self.settings.time,
            cpus_per_task=self.settings.cpus,
            gpus_per_node=self.settings.gpus or None,
            mem=self.settings.memory and f"{self.settings.memory}G",
            array_parallelism=self.at_once or len(shares),
            stderr_to_stdout=True,
            # Since Slurm 22.05 srun does not inherit the cores from sbatch.
            srun_args=[f"--cpus-per-task={self.settings.cpus}"],
            additional_parameters={"requeue": True},
        )
        job = _Job(Folder(folder.path.resolve()), self.device, self.settings.cpus)
        try:
            # An enclosing job's variables must not reach these jobs, but the way to Slurm must.
            config = {
                key: value for key, value in os.environ.items() if key.startswith("SLURM_CONF")
            }
            with submitit.helpers.clean_env():
                os.environ.update(config)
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

    def __call__(self, groups: dict[int, Group]) -> None:
        slots = share_machine(self.device, None)
        threads = max(1, min(slots.threads, self.cpus // len(slots.devices)))
        run_in_workers(groups, self.folder, slots.devices, threads, tick=lambda: None)

    def checkpoint(self, groups: dict[int, Group]) -> object:
        """submitit calls this on pre-emption and at the time limit, and requeues what it gets."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, groups)


def _queued(name: str) -> bool | None:
    """None when the controller does not answer."""
    command = ["squeue", "--noheader", "--all", "--format=%i", *_mine(name)]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    return bool(answer.stdout.strip()) if answer.returncode == 0 else None


def _cancel(name: str) -> None:
    # submitit's jobs ignore the SIGTERM of a plain scancel.
    for signal in (["--full", "--signal=KILL", "--state=RUNNING"], []):
        subprocess.run(["scancel", *signal, *_mine(name)], capture_output=True, check=False)


def _mine(name: str) -> list[str]:
    return [f"--name={name}", f"--user={getpass.getuser()}"]
