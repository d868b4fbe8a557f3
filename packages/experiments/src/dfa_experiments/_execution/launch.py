"""`experiments run`: take the folder, note the command, do what is missing, write the report."""

import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console

from dfa_experiments._base.errors import ExperimentError, is_disk_failure
from dfa_experiments._base.identity import identify
from dfa_experiments._base.user_code import forget_code
from dfa_experiments._execution import slurm
from dfa_experiments._execution.local import Sharing, Slots, check_device, keep_busy, share_machine
from dfa_experiments._execution.messages import disk_message
from dfa_experiments._execution.precision import Choice, settled
from dfa_experiments._execution.progress import show_progress
from dfa_experiments._execution.scheduling import run_in_workers
from dfa_experiments._execution.slurm_settings import slurm_settings
from dfa_experiments._planning.groups import Group, make_groups
from dfa_experiments._planning.plan import Plan, make_plan
from dfa_experiments._planning.stored_runs import reconciled
from dfa_experiments._planning.tuning import widened
from dfa_experiments._storage.config import Command, Config, RunEntry, hardware, versions
from dfa_experiments._storage.folder import Folder
from dfa_experiments._storage.migrations import aliases, caveat
from dfa_experiments._tasks.source import forget_tasks


@dataclass(frozen=True)
class Launch:
    """A checked plan, and where it will run. Making one writes nothing."""

    plan: Plan
    folder: Folder
    executor: Slots | slurm.JobArray
    groups: list[Group]
    remeasure: bool
    """Whether finished runs are measured again, their results set aside first."""
    again: Callable[..., "Launch"]
    """Prepares a wider plan for the same place."""
    auto: Choice | None = None
    """What `precision=auto` came to, if the plan had it."""

    @property
    def device(self) -> str:
        return self.executor.device


def plan_in_folder(
    target: str,
    arguments: Sequence[str] | Mapping[str, object],
    preset: str | None,
    seeds: int | None,
    out: Path | None,
) -> tuple[Plan, Folder]:
    """The plan names the folder, and the folder's runs may then change the plan."""
    forget_code()
    forget_tasks()
    plan = make_plan(target, arguments, preset, seeds)
    folder = Folder(out or Path("runs", plan.study.name))
    if config := folder.config_of(plan.study.name):
        known = replace(plan.known, first=dict(config.contents), aliases=aliases(config))
        plan = make_plan(target, arguments, preset, seeds, config.runs, known)
    return plan, folder


def prepare(
    plan: Plan,
    folder: Folder,
    executor: str,
    device: str | None,
    jobs: int | None,
    remeasure: bool = False,
    tensorboard: bool = False,
    sharing: Sharing = Sharing(),  # noqa: B008
    tried: Collection[str] = (),
) -> Launch:
    """`tried` has the ids of runs that this command has seen to, even if they failed."""
    flags = {"device": device, "jobs": jobs, "tensorboard": tensorboard, "sharing": sharing}
    again = partial(prepare, folder=folder, executor=executor, **flags)  # type: ignore[arg-type]
    if tensorboard and find_spec("tensorboard") is None:
        raise ExperimentError("TensorBoard logs need its package: pip install tensorboard")
    cluster = slurm_settings(plan.slurm)
    device = device or ("cuda" if executor == "slurm" and cluster.gpus else "cpu")
    check_device(device)
    where: Slots | slurm.JobArray
    if executor == "local":
        where = share_machine(device, jobs)
        jobs = len(where.devices)
    elif device != "cpu" and not cluster.gpus:
        raise ExperimentError(f"--device {device} on Slurm needs a GPU: add slurm.gpus=1.")
    else:
        where = slurm.JobArray(cluster, device, jobs, sharing)
    config = folder.config_of(plan.study.name)
    stored = config.runs if config else []
    plan, auto = settled(plan, folder, stored, where)
    if auto and isinstance(where, slurm.JobArray):
        where = replace(where, assumes_bf16=auto.precision == "bf16" and device != "cpu")
    plan, _ = reconciled(plan, stored)
    while len((wider := reconciled(widened(plan, folder), stored)[0]).runs) > len(plan.runs):
        plan = wider
    todo = [run for run in plan.runs if remeasure or not folder.is_finished(run.entry.id)]
    todo = [run for run in todo if run.entry.id not in tried]
    # A cluster has cores to spare, and on a CPU runs side by side beat runs fused.
    spread = jobs or (len(todo) if device == "cpu" else 1)
    groups = [replace(g, tensorboard=tensorboard) for g in make_groups(plan, todo, spread, device)]
    if isinstance(where, Slots):
        where = keep_busy(where, sharing, groups)
    return Launch(plan, folder, where, groups, remeasure, again, auto)


@contextmanager
def holding(launch: Launch) -> Iterator[None]:
    """Takes the folder's lock, and explains a full disk."""
    if not isinstance(launch.executor, Slots):
        slurm.check_slurm()
    try:
        with launch.folder.locked():
            yield
    except OSError as error:
        if is_disk_failure(error, launch.folder.path):
            raise ExperimentError(disk_message(launch.folder, error)) from error
        raise


def execute(launch: Launch, line: str, console: Console) -> Plan:
    """Returns the plan with the rates that `lr=auto` added. The caller holds the folder's lock."""
    while True:
        _execute(launch, line, console)
        plan = launch.plan
        if len(widened(plan, launch.folder).runs) == len(plan.runs):
            return plan
        launch = launch.again(plan, tried={run.entry.id for run in plan.runs})
        if not (more := len(launch.plan.runs) - len(plan.runs)):
            return plan
        console.print(f"Where the best rate is at an edge, the next is tried: {more:,} more runs.")


def _execute(launch: Launch, line: str, console: Console) -> None:
    folder, groups = launch.folder, dict(enumerate(launch.groups))
    if name := slurm.jobs_at_work(folder):
        if isinstance(launch.executor, Slots):
            raise ExperimentError(
                f"Slurm jobs are still working in {folder.path}. Wait for them with "
                f"--executor slurm, or stop them with: scancel --name={name}"
            )
        console.print(f"Waiting for the Slurm jobs {name}, which an earlier command left working.")
        with show_progress(console, folder, groups) as display:
            slurm.await_jobs(name, folder, display)
    models = {key: content for group in launch.groups for key, content in group.models.items()}
    folder.set_aside_damaged(models, launch.device)
    config = _config(launch, line)
    if launch.remeasure and (earlier := folder.set_aside({r.entry.id for r in launch.plan.runs})):
        console.print(f"The earlier results are kept in {earlier.path}.", soft_wrap=True)
    groups = {
        index: group
        for index, group in groups.items()
        if not all(folder.is_finished(run.entry.id) for run in group.runs)
    }

    folder.clear_leftovers()
    folder.write_config(config)
    for run in (run for group in groups.values() for run in group.runs):
        folder.forget_failure(run.entry.id)
    if not groups:
        return
    folder.status.mkdir(parents=True, exist_ok=True)
    try:
        with show_progress(console, folder, groups) as display:
            if not isinstance(launch.executor, Slots):
                launch.executor.run(groups, folder, display)
                return
            timing = run_in_workers(groups, folder, launch.executor, display)
        if timing.phases.get("steps"):
            timing.write(folder.timing)
            console.print(timing.describe(), soft_wrap=True)
    finally:
        shutil.rmtree(folder.status, ignore_errors=True)


def _config(launch: Launch, line: str) -> Config:
    plan, folder, executor = launch.plan, launch.folder, launch.executor
    device = launch.device
    command = Command(
        line=line,
        preset=plan.preset,
        overrides=plan.overrides,
        study_file=plan.study_file,
        device=device,
        versions=versions(),
        hardware=hardware(device if isinstance(executor, Slots) else "cpu"),
    )
    before = folder.config_of(plan.study.name)
    commands = [c for c in before.commands if c != command] if before else []
    _, stored = reconciled(plan, before.runs if before else [])
    runs = {run.id: run for run in _begun(stored, folder)}
    runs |= {run.entry.id: run.entry for run in plan.runs}
    # A study's notes would misdescribe a folder whose figures all have another definition.
    stale = before and not launch.groups and caveat(folder.results(before)[0])
    return Config(
        study=plan.study.name,
        summary=plan.study.summary,
        commands=[*commands, command],
        views=before.views if before and stale else list(plan.study.views),
        runs=list(runs.values()),
        subject=plan.study.subject,
        names={**plan.study.names, **(before.names if before else {}), **plan.names},
        aliases=dict(plan.known.aliases),
        contents=(before.contents if before else {}) | (plan.known.first or {}),
    )


def _begun(runs: list[RunEntry], folder: Folder) -> list[RunEntry]:
    """All seeds of any settings that have been measured or have failed, so none is dropped."""

    def variant(run: RunEntry) -> str:
        return identify([run.source, run.settings])

    begun = {variant(run) for run in runs if folder.run(run.id).is_dir()}
    return [run for run in runs if variant(run) in begun]
