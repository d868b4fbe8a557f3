"""Running a study and reading its results from a script or a notebook."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dfa_experiments._base.errors import ExperimentError, unknown, warn
from dfa_experiments._base.printing import PlainConsole
from dfa_experiments._execution.launch import execute, holding, plan_in_folder, prepare
from dfa_experiments._execution.local import Sharing
from dfa_experiments._planning.studies import dotted
from dfa_experiments._planning.tuning import unsettled
from dfa_experiments._report.exports import answer_rows, curve_rows, result_rows
from dfa_experiments._report.results import Results, read_results
from dfa_experiments._storage.folder import Folder


@dataclass(frozen=True)
class StudyResults:
    """What a run folder holds.

    Attributes:
        folder: The run folder. Its `report.html` is the report.
        rows: The rows of `results.csv`, as dicts. Numbers are numbers, and an empty cell is None.
        failures: The error of each failed run, by the run's id.
    """

    folder: Path
    rows: list[dict[str, Any]] = field(repr=False)
    failures: dict[str, str]
    _results: Results = field(repr=False, compare=False)

    @cached_property
    def answers(self) -> list[dict[str, Any]]:
        """A dict for each verdict of the report, with the settings of its case.

        It has the `question`, the `verdict` ("yes", "no" or "unclear"), the `metric`, what that is
        set `against`, their `difference` with the ends `low` and `high` of its interval, and the
        number of `seeds`. A ranking gives its leader, with "yes" if that is the winner.
        """
        return answer_rows(self._results)

    @cached_property
    def curves(self) -> list[dict[str, Any]]:
        """A dict for each point of each stored curve: as in `rows`, with `curve`, `x` and `y`."""
        return curve_rows(self._results)


def load_results(out: str | os.PathLike[str]) -> StudyResults:
    """Reads a run folder, also while its study is running. It imports no user's code.

    Raises:
        ExperimentError: It is no run folder, or a file in it is damaged.
    """
    results = read_results(Folder(Path(out)))
    failures = {run.entry.id: str(run.result.error) for run in results.failed}
    return StudyResults(Path(out), result_rows(results), failures, results)


def run_study(
    study: str | os.PathLike[str],
    settings: Mapping[str, object] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    preset: Literal["quick", "paper"] | None = None,
    seeds: int | None = None,
    device: str | None = None,
    jobs: int | None = None,
    streams: int | None = None,
    measure_jobs: int | None = None,
    executor: Literal["local", "slurm"] = "local",
    remeasure: bool = False,
    tensorboard: bool = False,
    verbose: bool = False,
) -> StudyResults:
    """Runs or resumes a study and writes its report, as `experiments run` does.

    The work is done in other processes, so your own code must lie in files. A run that fails gives
    a warning, and the others go on.

    Args:
        study: A built-in study's name, a TOML file, or your own as FILE.py:name.
        settings: Values in place of the preset's. A list sweeps.
        out: The run folder; by default runs/STUDY.
        verbose: Whether to print the progress. The other arguments are the command's flags.

    Raises:
        ExperimentError: Before any work, for a bad setting, task or model, or a folder in use.
    """
    from dfa_experiments._report.page import write_reports

    if not isinstance(study, str | os.PathLike):
        raise ExperimentError("study must be a name, a TOML file, or your own as FILE.py:name.")
    if not isinstance(settings, Mapping | None):
        raise ExperimentError("settings must be a dict, such as {'lr': [0.001, 0.002]}.")
    if preset not in (None, "quick", "paper"):
        raise unknown("preset", str(preset), ("quick", "paper"))
    if executor not in ("local", "slurm"):
        raise unknown("executor", str(executor), ("local", "slurm"))
    seeds, jobs = _count("seeds", seeds), _count("jobs", jobs)
    sharing = Sharing(_count("streams", streams), _count("measure_jobs", measure_jobs, least=0))
    values = {key: _plain(value) for key, value in dotted(settings or {}, "").items()}
    if executor == "local" and any(key.startswith("slurm.") for key in values):
        raise ExperimentError("The slurm.* settings need executor='slurm'.")
    place = None if out is None else Path(out)
    plan, folder = plan_in_folder(os.fspath(study), values, preset, seeds, place)
    device = device and str(device)
    launch = prepare(plan, folder, executor, device, jobs, remeasure, tensorboard, sharing)
    flags = {"preset": preset, "seeds": seeds, "device": device, "jobs": jobs} | asdict(sharing)
    given = "".join(f", {key}={value!r}" for key, value in flags.items() if value is not None)
    log = PlainConsole(
        stderr=True,
        quiet=not verbose,
        force_jupyter=False,
    )
    with holding(launch):
        plan = execute(launch, f"run_study({os.fspath(study)!r}, {values!r}{given})", log)
        if undrawn := write_reports(read_results(folder)):
            warn(undrawn)
    results = load_results(folder.path)
    if errors := [results.failures[k] for k in unsettled(plan, folder) if k in results.failures]:
        warn(f"{len(errors)} of {len(plan.runs)} runs failed. The first error: {errors[0]}")
    return results


def _count(name: str, value: object, least: int = 1) -> int | None:
    if value is None:
        return None
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ExperimentError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def _plain(value: object) -> object:
    """What a script has at hand, as what a TOML file would give. A tuple is one value."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | range):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
