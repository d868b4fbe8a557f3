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
from dfa_experiments._planning.defaults import with_kept_defaults
from dfa_experiments._planning.grids import grids_of, spelt_out, tuned_alike
from dfa_experiments._planning.overrides import Sweeps, models_apart, parse_overrides
from dfa_experiments._planning.resolve import as_sweeps, flatten, keys_of, resolve, show
from dfa_experiments._planning.studies import find_study, read_study_file
from dfa_experiments._storage.config import RunEntry, release
from dfa_experiments._work.in_context import InContextSettings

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
        combinations = list(_combinations(study, chosen, sweeps, seeds, stored))
        fitted = [_fitted(study.settings, values, given) for values, given, _ in combinations]
        given = {key for _, own, _ in combinations for key in own}
        source = fingerprint(reference) if is_reference(reference) else None
        alike = (run for run in stored if (run.source, run.preset) == (source, name))
        kept = with_kept_defaults(fitted, alike, chosen, given)
        for values, (_, own, tuned) in zip(kept, combinations, strict=True):
            settings = resolve(study.settings, values)
            for seed in range(seeds):
                entry = make_entry(reference, settings, seed, name)
                entry.given, entry.tuned = sorted(own), tuned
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


def changed(plan: Plan, run: PlannedRun, changes: Mapping[str, object]) -> PlannedRun:
    values, old = run.values | {**changes}, run.entry
    with known_as(plan.known):
        new = make_entry(plan.reference, resolve(plan.study.settings, values), old.seed, old.preset)
    new.given, new.tuned = old.given, old.tuned
    return PlannedRun(new, values)


def _taken(sweeps: Sweeps, prefix: str) -> Sweeps:
    """Removes the keys that are no settings of the study, and so no part of a run's identity."""
    return {k.removeprefix(prefix): sweeps.pop(k) for k in list(sweeps) if k.startswith(prefix)}


def _combinations(
    study: Study[Any], preset: Preset, sweeps: Sweeps, seeds: int, stored: Sequence[RunEntry]
) -> Iterator[tuple[dict[str, object], set[str], bool]]:
    """Each comes with the keys that its preset may not change, and whether its rate is tuned."""
    trains = issubclass(study.settings, InContextSettings)
    has_training = hasattr(study.settings, "training")
    parts = models_apart(sweeps) if trains else [sweeps]
    grids, keys = list[Sweeps](), list[set[str]]()
    for part in parts:
        grids += grids_of(preset, part)
        keys += [{*part}] * (len(grids) - len(keys))
    if trains and "lr" not in sweeps:
        if stored and stored[0].release != release() and not stored[0].tuned:  # a changed default
            grids = [{k: v for k, v in g.items() if (k, v) != ("lr", ["auto"])} for g in grids]
        else:
            grids = tuned_alike(grids, study)
    for grid, given in zip(grids, keys, strict=True):
        count = seeds * math.prod(map(len, grid.values()))
        if count > MOST_RUNS:
            raise ExperimentError(f"That is {count:,} runs; the limit is {MOST_RUNS:,} a grid.")
        for values in itertools.product(*grid.values()):
            plain = dict(zip(grid, values, strict=True))
            for own, tuned in spelt_out(plain) if has_training else [(plain, False)]:
                yield own, given | {"lr"} if tuned else given, tuned
