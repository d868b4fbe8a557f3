"""`precision=auto`. It is settled before any work, because the precision is part of a run's name.

So no run, model or row of results ever says "auto", and the two precisions are never pooled.
"""

from collections.abc import Iterable
from dataclasses import replace

from dfa_experiments._api.settings import CHOSEN_BY_DEVICE
from dfa_experiments._planning.plan import Plan, PlannedRun, changed
from dfa_experiments._storage.config import RunEntry
from dfa_experiments._storage.folder import Folder

_KEY = "precision"


def leaves_precision_open(plan: Plan) -> bool:
    """A study's own setting of that name is none of the runner's business."""
    fields = (getattr(base, "model_fields", {}).get(_KEY) for base in plan.study.settings.__mro__)
    ours = any(field and CHOSEN_BY_DEVICE in field.metadata for field in fields)
    return ours and any(map(_is_open, plan.runs))


def precision_in(folder: Folder, stored: Iterable[RunEntry], preset: str) -> str | None:
    """That of the preset's first finished run. A trial of another preset binds nothing."""
    alike = (run for run in stored if run.preset == preset and _KEY in run.settings)
    return next((run.settings[_KEY] for run in alike if folder.is_finished(run.id)), None)


def with_precision(plan: Plan, precision: str) -> Plan:
    runs = [changed(plan, run, {_KEY: precision}) if _is_open(run) else run for run in plan.runs]
    return replace(plan, runs=list({run.entry.id: run for run in runs}.values()))


def _is_open(run: PlannedRun) -> bool:
    return run.entry.settings.get(_KEY) == "auto"
