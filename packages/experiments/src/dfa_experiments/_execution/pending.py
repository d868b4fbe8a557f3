"""A group's unfinished runs, resolved again in the process that works on them."""

from dataclasses import dataclass
from typing import Any

from dfa_experiments._api.work import Work
from dfa_experiments._base.contents import confirm_files
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._planning.groups import Group
from dfa_experiments._planning.plan import make_entry
from dfa_experiments._planning.resolve import resolve
from dfa_experiments._planning.studies import find_study
from dfa_experiments._storage.config import RunEntry
from dfa_experiments._storage.folder import Folder


@dataclass(frozen=True)
class PendingRun:
    entry: RunEntry
    settings: Any
    works: dict[str, Work[Any]]
    """By their keys."""


def pending_runs(group: Group, folder: Folder) -> list[PendingRun]:
    confirm_files()
    study, pending = find_study(group.study), []
    for run in (run for run in group.runs if not folder.is_finished(run.entry.id)):
        settings = resolve(study.settings, run.values)
        now = make_entry(group.study, settings, run.entry.seed, run.entry.preset)
        if (
            now.source != run.entry.source
            or run.entry.settings | now.settings != run.entry.settings
        ):
            raise ExperimentError(
                "A file of the task, model or study was edited after the command started. "
                "Run it again."
            )
        works = {work.key: work for work in study.needs(settings, run.entry.seed)}
        pending.append(PendingRun(run.entry, settings, works))
    return pending
