"""Matching a plan with the runs of a folder that an earlier release may have begun."""

from collections.abc import Callable
from dataclasses import replace

from dfa_experiments._identity import identify
from dfa_experiments._planning.overrides import Sweeps
from dfa_experiments._planning.plan import Plan
from dfa_experiments._storage.records import Config, RunEntry
from dfa_experiments._user_code import is_reference


def _as_in_0_1_0(grid: Sweeps) -> Sweeps:
    earlier = {key: values for key, values in grid.items() if key != "model.init"}
    return earlier | {"epochs": [10]} if grid.get("model") == ["lstm-531k"] else earlier


def earlier_preset(plan: Plan, config: Config | None) -> Callable[[Sweeps], Sweeps] | None:
    """What makes a built-in preset's grids those of the release that began the folder."""
    if config is None or not config.commands or is_reference(plan.reference):
        return None
    return _as_in_0_1_0 if config.commands[0].versions.get("dfa-experiments") == "0.1.0" else None


def stored_runs(plan: Plan, config: Config | None) -> list[RunEntry]:
    """The folder's runs, each with the default of any setting that the study has gained since."""
    current, settings = plan.runs[0].entry, plan.study.settings

    def completed(entry: RunEntry) -> RunEntry:
        gained = (settings.model_fields.keys() & current.settings) - entry.settings.keys()
        if entry.source != current.source or not gained:
            return entry
        defaults = settings.model_construct().model_dump(mode="json", include=gained)
        return entry.model_copy(update={"settings": entry.settings | defaults})

    return [completed(entry) for entry in config.runs] if config else []


def adopt_stored(plan: Plan, config: Config | None) -> Plan:
    """Gives each run that the folder knows its stored id, which a gained setting would change."""

    def content(entry: RunEntry) -> str:
        return identify([entry.source, entry.settings, entry.seed])

    stored = {content(entry): entry.id for entry in stored_runs(plan, config)}
    runs = [
        replace(
            run,
            entry=run.entry.model_copy(update={"id": stored.get(content(run.entry), run.entry.id)}),
        )
        for run in plan.runs
    ]
    return replace(plan, runs=runs)
