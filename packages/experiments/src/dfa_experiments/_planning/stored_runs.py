"""Which of a command's runs a folder holds already, however their settings are spelt."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dfa_experiments._api.settings import Settings
from dfa_experiments._base.contents import known_as
from dfa_experiments._base.identity import identify
from dfa_experiments._planning.plan import Plan
from dfa_experiments._planning.resolve import resolve
from dfa_experiments._storage.config import RunEntry


def reconciled(plan: Plan, stored: Sequence[RunEntry]) -> tuple[Plan, list[RunEntry]]:
    """The planned and the stored runs, with equal ids and settings where they are the same run.

    A stored run gets the default of any setting that the study has gained since. An option that
    any run gives at its default value is written out for those that leave it out.
    """
    stored = [_completed(run, plan.study.settings, plan.runs[0].entry) for run in stored]
    with known_as(plan.known):
        usual = _options_at_defaults(plan, stored)

    def written_out(run: RunEntry) -> RunEntry:
        more = {key: v for (key, scope), v in usual.items() if scope == _scope(key, run.settings)}
        return run.model_copy(update={"settings": run.settings | more | run.settings})

    by_content = {_content(run): run for run in stored}
    for run in map(written_out, stored):
        by_content.setdefault(_content(run), run)
    rewritten = {run.id: run for run in by_content.values()}

    def known(run: RunEntry) -> RunEntry:
        if old := by_content.get(_content(run)):
            given = [key for key in old.given if key in run.given]
            return run.model_copy(update={"id": old.id, "release": old.release, "given": given})
        own = run.model_copy(update={"id": _content(run)}) if run.id in rewritten else run
        return by_content.setdefault(_content(run), own)

    runs = (replace(run, entry=known(written_out(run.entry))) for run in plan.runs)
    plan = replace(plan, runs=list({run.entry.id: run for run in runs}.values()))
    return plan, [rewritten[run.id] for run in stored if run.id in rewritten]


def _content(run: RunEntry) -> str:
    return identify([run.source, run.settings, run.seed])


def _completed(run: RunEntry, settings: type[Settings], current: RunEntry) -> RunEntry:
    gained = (settings.model_fields.keys() & current.settings) - run.settings.keys()
    if run.source != current.source or not gained:
        return run
    defaults = settings.model_construct().model_dump(mode="json", include=gained)
    return run.model_copy(update={"settings": run.settings | defaults})


def _options_at_defaults(plan: Plan, stored: Sequence[RunEntry]) -> dict[tuple[str, str], object]:
    """By their keys and scopes, those that one run gives at the default and another leaves out."""
    planned = [run for run in plan.runs if run.entry.seed == 0]
    flats = [run.settings for run in (*stored, *(run.entry for run in planned))]
    found: dict[tuple[str, str], object] = {}
    for key in {key for flat in flats for key in flat if "." in key}:
        asked = {_scope(key, run.entry.settings): run.values for run in planned}
        for scope in asked.keys() & {_scope(key, flat) for flat in flats if key not in flat}:
            if values := [f[key] for f in flats if key in f and _scope(key, f) == scope]:
                with suppress(KeyError):
                    usual = resolve(plan.study.settings, asked[scope])._usual(key)
                    found.update(((key, scope), v) for v in values if (usual == v) is True)
    return found


def _scope(key: str, flat: Mapping[str, Any]) -> str:
    """What an option's default depends on."""
    group = key.partition(".")[0]
    return repr([flat.get(group), group == "task" and flat.get("curriculum")])
