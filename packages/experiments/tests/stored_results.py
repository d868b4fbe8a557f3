"""Results as a report reads them, made without running a study."""

from pathlib import Path

from dfa_experiments._base.records import Curve, Metric, Result
from dfa_experiments._report.results import Results, StoredRun
from dfa_experiments._storage.config import Config, RunEntry
from dfa_experiments._storage.folder import Folder


def results_of(view, *runs, together=1, names=None):
    """Each run is (settings, records), with None if it is unfinished. `together` share a seed."""
    entries = [
        RunEntry(id=str(i), seed=i // together, preset="quick", settings=s)
        for i, (s, _) in enumerate(runs)
    ]
    finished = [
        StoredRun(entry, _result(records))
        for entry, (_, records) in zip(entries, runs, strict=True)
        if records is not None
    ]
    config = Config(
        study="s", summary="", commands=[], views=[view], runs=entries, names=names or {}
    )
    return Results(Folder(Path()), config, finished, [])


def rate(value):
    return Metric(value=value, percent=True)


def _result(records):
    curves = {name: value for name, value in records.items() if isinstance(value, Curve)}
    metrics = {
        name: value if isinstance(value, Metric) else Metric(value=value)
        for name, value in records.items()
        if name not in curves
    }
    return Result(metrics=metrics, curves=curves)
