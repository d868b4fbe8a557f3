"""The runs that a command asks for: a preset's grids, with the overrides, on each seed."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dfa_experiments._api.settings import Settings
from dfa_experiments._api.study import Preset, Study
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.identity import identify
from dfa_experiments._base.user_code import fingerprint, is_reference
from dfa_experiments._planning.overrides import Sweeps, parse_overrides
from dfa_experiments._planning.resolve import as_sweep, flatten, resolve, show
from dfa_experiments._planning.studies import find_study
from dfa_experiments._planning.study_file import read_study_file
from dfa_experiments._storage.config import RunEntry

MOST_RUNS = 100_000


@dataclass(frozen=True)
class PlannedRun:
    entry: RunEntry
    values: dict[str, object]
    """As given, with paths: what another process resolves again."""


@dataclass(frozen=True)
class Plan:
    reference: str
    study: Study[Any]
    preset: str
    overrides: list[str]
    study_file: str | None
    slurm: Sweeps
    runs: list[PlannedRun]


def make_plan(
    target: str,
    arguments: Sequence[str],
    preset: str | None = None,
    seeds: int | None = None,
    revise: Callable[[Sweeps], Sweeps] = dict,
) -> Plan:
    """The command line wins over the TOML file, and that over the preset's revised grids."""
    file = read_study_file(Path(target)) if target.lower().endswith(".toml") else None
    reference = file.study if file else target
    study = find_study(reference)
    sweeps = _sweeps(file.values_for(study.settings) if file else {}) | parse_overrides(arguments)
    slurm = {k[6:]: sweeps.pop(k) for k in list(sweeps) if k.startswith("slurm.")}
    name = preset or (file and file.preset) or "quick"
    chosen: Preset = getattr(study, name)
    seeds = seeds or (file.seeds if file else None) or chosen.seeds

    overrides = [f"{key}={','.join(map(show, values))}" for key, values in sweeps.items()]
    if seeds != chosen.seeds:
        overrides.append(f"--seeds {seeds}")
    runs: dict[str, PlannedRun] = {}
    for values in _combinations(_grids(chosen, sweeps, revise), seeds):
        settings = resolve(study.settings, values)
        for seed in range(seeds):
            entry = make_entry(reference, settings, seed, name)
            runs.setdefault(entry.id, PlannedRun(entry, values))
    text = file.text if file else None
    return Plan(reference, study, name, overrides, text, slurm, list(runs.values()))


def make_entry(reference: str, settings: Settings, seed: int, preset: str) -> RunEntry:
    source = fingerprint(reference) if is_reference(reference) else None
    flat = flatten(settings)
    run_id = identify([source or reference, flat, seed])
    return RunEntry(id=run_id, seed=seed, preset=preset, settings=flat, source=source)


def _sweeps(values: Mapping[str, object]) -> Sweeps:
    return {key: as_sweep(key, value) for key, value in values.items()}


def _combinations(grids: list[Sweeps], seeds: int) -> Iterator[dict[str, object]]:
    for sweeps in grids:
        count = seeds * math.prod(map(len, sweeps.values()))
        if count > MOST_RUNS:
            raise ExperimentError(f"That is {count:,} runs; the limit is {MOST_RUNS:,} a grid.")
        for values in itertools.product(*sweeps.values()):
            yield dict(zip(sweeps, values, strict=True))


def _grids(preset: Preset, overrides: Sweeps, revise: Callable[[Sweeps], Sweeps]) -> list[Sweeps]:
    grids, by = [revise(_sweeps(grid)) for grid in preset.grids], preset.by
    options = {key: values for key, values in overrides.items() if key.startswith(f"{by}.")}
    if by in overrides:
        bare = {key: values for key, values in grids[0].items() if not key.startswith(f"{by}.")}
        grids = _picked(grids, by, overrides[by], otherwise=[bare])
    families: dict[str, list[Sweeps]] = {}
    for grid in grids:
        families.setdefault(show(grid.get(by)), []).append(grid)
    rest = {key: values for key, values in overrides.items() if key != by and key not in options}
    chosen = []
    for family in families.values():
        for key, values in options.items():
            family = _picked(family, key, values, otherwise=family)
        chosen += [grid | rest for grid in family]
    return chosen


def _picked(
    grids: list[Sweeps], key: str, values: list[object], otherwise: list[Sweeps]
) -> list[Sweeps]:
    """For each value, the grids that have it, or else the others, at that value alone."""
    return [
        grid | {key: [value]}
        for value in values
        for grid in [g for g in grids if _has(g.get(key, []), value)] or otherwise
    ]


def _has(values: list[object], value: object) -> bool:
    return show(value).lower() in (show(other).lower() for other in values)
