"""The runs that a command asks for: a preset's grids, with the overrides, on each seed."""

import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dfa_experiments._api.settings import Settings
from dfa_experiments._api.study import Preset, Study
from dfa_experiments._base.contents import Known, Use, known_as, revision
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.identity import identify
from dfa_experiments._base.user_code import fingerprint, is_reference
from dfa_experiments._planning.grids import grids_of
from dfa_experiments._planning.overrides import Sweeps, parse_overrides
from dfa_experiments._planning.resolve import as_sweeps, flatten, keys_of, resolve, show
from dfa_experiments._planning.stored_runs import with_kept_defaults
from dfa_experiments._planning.studies import find_study
from dfa_experiments._planning.study_file import read_study_file
from dfa_experiments._storage.config import RunEntry, release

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
    known: Known
    runs: list[PlannedRun]


def make_plan(
    target: str,
    arguments: Sequence[str] | Mapping[str, object],
    preset: str | None = None,
    seeds: int | None = None,
    stored: Sequence[RunEntry] = (),
    known: Known | None = None,
) -> Plan:
    """The arguments win over the TOML file, and that over the preset. `stored` is a folder's."""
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
    with known_as(known := known or Known()):
        combinations = _combinations(grids_of(chosen, sweeps), seeds)
        fitted = [_fitted(study.settings, values, sweeps.keys()) for values in combinations]
        source = fingerprint(reference) if is_reference(reference) else None
        alike = (run for run in stored if (run.source, run.preset) == (source, name))
        for values in with_kept_defaults(fitted, alike, chosen, sweeps.keys()):
            settings = resolve(study.settings, values)
            for seed in range(seeds):
                entry = make_entry(reference, settings, seed, name)
                entry.given = sorted(sweeps)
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
        known,
        list(runs.values()),
    )


def _fitted(
    kind: type[Settings], combination: dict[str, object], given: Collection[str]
) -> tuple[dict[str, object], dict[str, Any]]:
    """A combination's values with today's defaults, as they are given and as they are stored."""
    values = kind._fitted(combination, given)
    settings = resolve(kind, values)
    changes = {key: v for key, v in settings._within_budget().items() if key not in given}
    return values | changes, flatten(settings) | changes


def make_entry(reference: str, settings: Settings, seed: int, preset: str) -> RunEntry:
    """Content that is new to the folder changes the hash in a name, or stands as a setting."""
    source = fingerprint(reference) if is_reference(reference) else None
    flat, revisions = flatten(settings), settings._revisions()
    for key, content in revisions.items():
        if isinstance(name := flat.get(key), str):
            flat[key] = f"{re.sub('@[0-9a-f]+$', '', name)}@{identify([name, content])[:12]}"
        else:
            flat[key if " " in key else f"{key} content"] = content

    def trainings() -> str:
        """A user's study may train on what its settings do not name."""
        return identify([work.content for work in find_study(reference).needs(settings, 0)])

    what = identify([source, flat])
    with suppress(Exception):  # The checks will explain it.
        if source and (changed := revision(Use(reference, what, trainings))):
            flat["training content"] = changed
    run_id = identify([source or reference, flat, seed])
    return RunEntry(
        id=run_id, seed=seed, preset=preset, settings=flat, source=source, release=release()
    )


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
