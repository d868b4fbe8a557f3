"""The runs that a command asks for: a preset's grids, with the overrides, on each seed."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dfa_experiments._api.settings import Settings
from dfa_experiments._api.study import Preset, Study
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.identity import identify
from dfa_experiments._base.user_code import fingerprint, is_reference, known_as
from dfa_experiments._planning.grids import grids_of
from dfa_experiments._planning.overrides import Sweeps, parse_overrides
from dfa_experiments._planning.resolve import as_sweeps, flatten, keys_of, resolve, show
from dfa_experiments._planning.studies import find_study
from dfa_experiments._planning.study_file import read_study_file
from dfa_experiments._storage.config import RunEntry
from dfa_experiments._storage.migrations import Legacy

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
    names: dict[str, str]
    aliases: Mapping[str, str]
    runs: list[PlannedRun]


def make_plan(
    target: str,
    arguments: Sequence[str] | Mapping[str, object],
    preset: str | None = None,
    seeds: int | None = None,
    legacy: Legacy = Legacy(),  # noqa: B008
) -> Plan:
    """The arguments win over the TOML file, and that over the preset."""
    file = read_study_file(Path(target)) if target.lower().endswith(".toml") else None
    reference = file.study if file else target
    study = find_study(reference)
    sweeps = as_sweeps(file.values_for(study.settings) if file else {})
    sweeps |= as_sweeps(arguments) if isinstance(arguments, Mapping) else parse_overrides(arguments)
    slurm = _taken(sweeps, "slurm.")
    names = {} if "names.*" in keys_of(study.settings) else _taken(sweeps, "names.")
    name = preset or (file and file.preset) or "quick"
    chosen: Preset = getattr(study, name)
    seeds = seeds or (file.seeds if file else None) or chosen.seeds

    overrides = [f"{key}={','.join(map(show, values))}" for key, values in sweeps.items()]
    if seeds != chosen.seeds:
        overrides.append(f"--seeds {seeds}")
    runs: dict[str, PlannedRun] = {}
    with known_as(legacy.aliases):
        for combination in _combinations(grids_of(chosen, sweeps, legacy), seeds):
            values = study.settings._fitted(combination, sweeps.keys())
            settings = resolve(study.settings, values)
            for seed in range(seeds):
                entry = make_entry(reference, settings, seed, name)
                runs.setdefault(entry.id, PlannedRun(entry, values))
    return Plan(
        reference,
        study,
        name,
        overrides,
        file.text if file else None,
        slurm,
        {
            Path(value).name if is_reference(value) else value: ", ".join(map(show, shown))
            for value, shown in names.items()
        },
        legacy.aliases,
        list(runs.values()),
    )


def make_entry(reference: str, settings: Settings, seed: int, preset: str) -> RunEntry:
    source = fingerprint(reference) if is_reference(reference) else None
    flat = flatten(settings)
    run_id = identify([source or reference, flat, seed])
    return RunEntry(id=run_id, seed=seed, preset=preset, settings=flat, source=source)


def _taken(sweeps: Sweeps, prefix: str) -> Sweeps:
    """Removes the keys that are no settings of the study, and so no part of a run's identity."""
    return {k.removeprefix(prefix): sweeps.pop(k) for k in list(sweeps) if k.startswith(prefix)}


def _combinations(grids: list[Sweeps], seeds: int) -> Iterator[dict[str, object]]:
    for sweeps in grids:
        count = seeds * math.prod(map(len, sweeps.values()))
        if count > MOST_RUNS:
            raise ExperimentError(f"That is {count:,} runs; the limit is {MOST_RUNS:,} a grid.")
        for values in itertools.product(*sweeps.values()):
            yield dict(zip(sweeps, values, strict=True))
