"""`experiments run`: take the folder, note the command, do what is missing, write the report."""

import shutil
from dataclasses import dataclass, replace

from rich.console import Console

from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.identity import identify
from dfa_experiments._execution import slurm
from dfa_experiments._execution.display import show_progress
from dfa_experiments._execution.local import Slots, check_device, share_machine
from dfa_experiments._execution.workers import run_in_workers
from dfa_experiments._planning.groups import Group, make_groups
from dfa_experiments._planning.plan import Plan
from dfa_experiments._report.results import load_results
from dfa_experiments._storage.config import Command, Config, RunEntry
from dfa_experiments._storage.earlier import set_aside
from dfa_experiments._storage.folder import Folder
from dfa_experiments._storage.migrations import stored_runs, with_stored_ids
from dfa_experiments._storage.provenance import hardware, versions


@dataclass(frozen=True)
class Launch:
    """A checked plan, and where it will run. Making one writes nothing."""

    plan: Plan
    folder: Folder
    executor: Slots | slurm.JobArray
    groups: list[Group]
    remeasure: bool
    """Whether finished runs are measured again, their results set aside first."""


def prepare(
    plan: Plan,
    folder: Folder,
    executor: str,
    device: str | None,
    jobs: int | None,
    remeasure: bool = False,
) -> Launch:
    cluster = slurm.slurm_settings(plan.slurm)
    device = device or ("cuda" if executor == "slurm" and cluster.gpus else "cpu")
    check_device(device)
    where: Slots | slurm.JobArray
    if executor == "local":
        where = share_machine(device, jobs)
        jobs = len(where.devices)
    elif device != "cpu" and not cluster.gpus:
        raise ExperimentError(f"--device {device} on Slurm needs a GPU: add slurm.gpus=1.")
    else:
        where = slurm.JobArray(cluster, device, jobs)
    stored = _stored_runs(plan, folder.config_of(plan.study.name))
    entries = with_stored_ids([run.entry for run in plan.runs], stored)
    plan = replace(
        plan, runs=[replace(r, entry=e) for r, e in zip(plan.runs, entries, strict=True)]
    )
    todo = [run for run in plan.runs if remeasure or not folder.is_finished(run.entry.id)]
    # A cluster has cores to spare, and on a CPU runs side by side beat runs fused.
    spread = jobs or (len(todo) if device == "cpu" else 1)
    return Launch(plan, folder, where, make_groups(plan, todo, spread, device), remeasure)


def execute(launch: Launch, line: str, console: Console) -> None:
    """The caller holds the folder's lock."""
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
    config = _config(launch, line)
    if launch.remeasure and (earlier := set_aside(folder, {r.entry.id for r in launch.plan.runs})):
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
            if isinstance(launch.executor, Slots):
                slots = launch.executor
                run_in_workers(groups, folder, slots.devices, slots.threads, display)
            else:
                launch.executor.run(groups, folder, display)
    finally:
        shutil.rmtree(folder.status, ignore_errors=True)


def _config(launch: Launch, line: str) -> Config:
    plan, folder, executor = launch.plan, launch.folder, launch.executor
    device = executor.devices[0] if isinstance(executor, Slots) else executor.device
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
    runs = {run.id: run for run in _begun(_stored_runs(plan, before), folder)}
    runs |= {run.entry.id: run.entry for run in plan.runs}
    # The notes of today's views would misdescribe a folder that holds older figures alone.
    stale = before and not launch.groups and load_results(folder).counting_asked
    return Config(
        study=plan.study.name,
        summary=plan.study.summary,
        commands=[*commands, command],
        views=before.views if before and stale else list(plan.study.views),
        runs=list(runs.values()),
    )


def _stored_runs(plan: Plan, config: Config | None) -> list[RunEntry]:
    return stored_runs(config, plan.study.settings, plan.runs[0].entry)


def _begun(runs: list[RunEntry], folder: Folder) -> list[RunEntry]:
    """All seeds of any settings that have been measured or have failed, so none is dropped."""

    def variant(run: RunEntry) -> str:
        return identify([run.source, run.settings])

    begun = {variant(run) for run in runs if folder.run(run.id).is_dir()}
    return [run for run in runs if variant(run) in begun]
