"""`precision=auto`. It is settled before any work, because the precision is part of a run's name.

So no run, model or row of results ever says "auto", and the two precisions are never pooled.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from dfa_experiments._api.settings import CHOSEN_BY_DEVICE
from dfa_experiments._execution.local import Slots, have_bf16
from dfa_experiments._execution.slurm import JobArray
from dfa_experiments._planning.plan import Plan, PlannedRun, changed
from dfa_experiments._storage.config import RunEntry
from dfa_experiments._storage.folder import Folder

_KEY = "precision"
_BEFORE_AMPERE = re.compile(
    r"(?<![a-z0-9])(k[248]0|m[46]0|p4|p40|p100|v100s?|t4|(gtx)?_?1080|(rtx)?_?2080|titan)"
    r"(?![0-9])"
)


class Choice(NamedTuple):
    precision: str
    reason: str


def settled(
    plan: Plan, folder: Folder, stored: Iterable[RunEntry], where: Slots | JobArray
) -> tuple[Plan, Choice | None]:
    """The folder comes first, so that a rerun finds its runs and new seeds pool with the old.

    A trial of another preset binds nothing, and a study's own setting of that name is left alone.
    """
    fields = (getattr(base, "model_fields", {}).get(_KEY) for base in plan.study.settings.__mro__)
    if not (
        any(f and CHOSEN_BY_DEVICE in f.metadata for f in fields) and any(map(_is_open, plan.runs))
    ):
        return plan, None
    choice = usual = _usual(where)
    alike = (run for run in stored if run.preset == plan.preset and _KEY in run.settings)
    had = next((run.settings[_KEY] for run in alike if folder.is_finished(run.id)), None)
    if had not in (None, usual.precision):
        advice = f"For {usual.precision}, give precision={usual.precision} or a new --out"
        choice = Choice(str(had), f"which the folder's runs have. {advice}")
    runs = [changed(plan, r, {_KEY: choice.precision}) if _is_open(r) else r for r in plan.runs]
    return replace(plan, runs=runs), choice


def _is_open(run: PlannedRun) -> bool:
    return run.entry.settings.get(_KEY) == "auto"


def _usual(where: Slots | JobArray) -> Choice:
    if where.device == "cpu":
        return Choice("float32", "as always on a CPU")
    if isinstance(where, Slots):
        if have_bf16(where.devices):
            return Choice("bf16", "which the GPU has")
        return Choice("float32", "because a GPU lacks bf16")
    # The login node's own GPU, if it has one, says nothing of the nodes'.
    named = f"{where.settings.gpu_type or ''} {where.settings.constraint or ''}".lower()
    if old := _BEFORE_AMPERE.search(named):
        return Choice("float32", f"because a {old[0]} lacks bf16")
    return Choice("bf16", "which the nodes' GPUs must have (Ampere or newer)")
