"""Choosing the settings that only steer training, on validation and never on a test."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from dfa_experiments._base.identity import identify
from dfa_experiments._base.records import Result
from dfa_experiments._planning.grids import RATES
from dfa_experiments._planning.plan import Plan, PlannedRun, changed
from dfa_experiments._storage.folder import Folder

STEERING = ("lr", "weight_decay", "batch_size", "schedule", "warmup_steps", "clip_norm")
VALIDATION = ("validation accuracy", "validation loss")


def best_of(rivals: Sequence[Sequence[Result]]) -> int | None:
    """Each rival is its finished seeds. None if there are none, or some were not validated.

    The most seeds come first, so that a rate which diverged once gains nothing by it.
    """
    accuracy, loss = VALIDATION
    standings = [(len(seeds), _mean(seeds, accuracy), -_mean(seeds, loss)) for seeds in rivals]
    finished = [place for place, seeds in enumerate(rivals) if seeds]
    if any(math.isnan(standings[place][1]) for place in finished):
        return None
    return max(finished, key=standings.__getitem__, default=None)


def _mean(seeds: Sequence[Result], name: str) -> float:
    found = [result.training.get(name) or result.metrics.get(name) for result in seeds]
    values = [math.nan if m is None or m.value is None else m.value for m in found]
    return round(fmean(values), 9) if values else math.nan


def widened(plan: Plan, folder: Folder) -> Plan:
    """With one more rate for each grid of `lr=auto` that is done, and whose best is at an edge."""
    more = []
    for rates in _grids(plan):
        if not all(folder.has_result(run.entry.id) for runs in rates.values() for run in runs):
            continue
        best = best_of([_finished(runs, folder) for runs in rates.values()])
        if best in (0, len(rates) - 1):
            edge = [*rates][best]
            beyond = RATES.index(edge) + (1 if best else -1)
            if beyond in range(len(RATES)):
                more += [changed(plan, run, {"lr": RATES[beyond]}) for run in rates[edge]]
    return replace(plan, runs=[*plan.runs, *more])


def unsettled(plan: Plan, folder: Folder) -> list[str]:
    """The unfinished runs, less the rates of `lr=auto` that diverged where another did not."""
    left = {run.entry.id for run in plan.runs if not folder.is_finished(run.entry.id)}
    for rates in _grids(plan):
        ids = [{run.entry.id for run in runs} for runs in rates.values()]
        if any(not own & left for own in ids):
            failed = {key: folder.result(key) for own in ids for key in own & left}
            left -= {
                k for k, r in failed.items() if r and str(r.error).startswith("Training failed")
            }
    return [run.entry.id for run in plan.runs if run.entry.id in left]


def _grids(plan: Plan) -> list[dict[float, list[PlannedRun]]]:
    """The runs of each case that `lr=auto` tunes, by their rates in rising order."""
    cases: dict[str, dict[float, list[PlannedRun]]] = {}
    for run in sorted(
        (r for r in plan.runs if r.entry.tuned), key=lambda r: r.entry.settings["lr"]
    ):
        case = cases.setdefault(identify(run.entry.settings | {"lr": None}), {})
        case.setdefault(run.entry.settings["lr"], []).append(run)
    return list(cases.values())


def _finished(runs: list[PlannedRun], folder: Folder) -> list[Result]:
    ids = [run.entry.id for run in runs if folder.is_finished(run.entry.id)]
    return list(filter(None, map(folder.result, ids)))
