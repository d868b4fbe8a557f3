"""Slices of the two largest studies through the real runner, and where their time goes."""

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.gpu_report import Report, Row
from dfa_experiments import run_study

_PHASES = ("data", "compiling", "steps", "validation", "storing")
_COLUMNS = ("case", "runs", "seconds", *_PHASES, "other", "idle", "measuring beside", "in steps")
_READING = (
    "The phases are seconds of the process that trains. Idle is its start, and its wait for the "
    "last measurements. Measuring beside is summed over the other processes."
)
_SWEEP = {"model.width": 64, "batch_size": 24, "epochs": 4}
_SMALL_SWEEP = {
    "model": ["lstm-68k", "rnn-68k"],
    "model.width": 8,
    "model.layers": 1,
    "lr": [1e-3, 5e-3],
    "weight_decay": 0.0,
    "batch_size": 24,
    "epochs": 2,
    "task": "2S2A",
    **dict.fromkeys(("train_samples", "validation_samples", "test_samples"), 48),
    "task.disjoint": "none",
}
_EXTRACTION = {"surrogate_epochs": 5, "max_queries": 10_000}
_SMALL_EXTRACTION = {
    "language": ["tomita-2", "tomita-4"],
    "per_length": 40,
    "epochs": 1,
    "words_per_epoch": 320,
    "surrogate_epochs": 1,
    "max_queries": 2000,
    "max_states": 8,
}
# Of the mean over the runs. Single runs can part ways after one different rounding.
_MOST_ACCURACY_APART = 0.02


def sweep(report: Report) -> None:
    settings = _SMALL_SWEEP if report.small else _SWEEP
    report.table(
        f"`icl-sweep --preset paper {_typed(settings)}`. {_READING} The target of 85% in steps is "
        "for the whole sweep, in which starting and compiling weigh far less than in this slice.",
        *_COLUMNS,
    )
    with report.row("one epoch, which compiles the kernels") as row:
        _run(report, row, "icl-sweep", settings | {"epochs": 1})
    accuracies, seconds = [], []
    cases = {"one group at a time": {"streams": 1, "measure_jobs": 0}, "as by default": {}}
    for case, flags in cases.items():
        with report.row(case) as row:
            rows, taken = _run(report, row, "icl-sweep", settings, **flags)
            accuracies.append(fmean(r["value"] for r in rows if r["metric"] == "accuracy"))
            seconds.append(taken)
            apart = max(accuracies) - min(accuracies)
            row.require(apart <= _MOST_ACCURACY_APART, f"the mean accuracy moved by {apart:.1%}")
    if len(seconds) == len(cases):
        print(f"\nSharing the device is **{seconds[0] / seconds[1]:.2f}x one group at a time**.\n")


def extraction(report: Report) -> None:
    settings = _SMALL_EXTRACTION if report.small else _EXTRACTION
    report.table(
        f"`extract-effectiveness --preset paper {_typed(settings)}`. {_READING}", *_COLUMNS
    )
    with report.row("as by default") as row:
        _run(report, row, "extract-effectiveness", settings, seeds=1 if report.small else None)
    print()


def _run(
    report: Report, row: Row, study: str, settings: Mapping[str, object], **flags: Any
) -> tuple[list[dict[str, Any]], float]:
    """Fills the row. Returns the rows of `results.csv`, and the seconds."""
    os.environ["DFA_EXPERIMENTS_CACHE"] = "off"
    if report.small:  # what a GPU gets unasked
        flags = {"streams": 2, "measure_jobs": 1} | flags
    with tempfile.TemporaryDirectory() as out:
        device = str(report.device)
        results = run_study(study, settings, out=out, preset="paper", device=device, **flags)
        for error in dict.fromkeys(results.failures.values()):
            # The sweep's highest rates may diverge.
            row.require(error.startswith("Training failed: Diverged"), error)
        timing = json.loads(Path(out, "runs", "timing.json").read_text())
        logs = [json.loads(p.read_text()) for p in Path(out).glob("runs/models/*/training.json")]
    eager = any("eager" in log["backend"].get("step", "") for log in logs)
    row.require(report.small or not eager, "steps ran without a graph")
    seconds, phases = timing["seconds"], timing["phases"]
    named, idle = [phases.get(phase, 0.0) for phase in _PHASES], phases["idle"]
    times = seconds, *named, max(0.0, seconds - sum(named) - idle), idle, timing["measuring_beside"]
    runs = len({result["run"] for result in results.rows})
    row.add(runs, *(f"{time:.1f}" for time in times), f"{phases['steps'] / seconds:.0%}")
    return results.rows, seconds


def _typed(settings: Mapping[str, object]) -> str:
    listed = ((k, v if isinstance(v, list) else [v]) for k, v in settings.items())
    return " ".join(f"{key}={','.join(map(str, values))}" for key, values in listed)
