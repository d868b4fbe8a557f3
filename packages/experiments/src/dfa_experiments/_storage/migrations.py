"""All that adapts the run folders of earlier releases. Nothing else knows of them."""

from collections.abc import Callable, Iterable, Sequence

from dfa_experiments._api.settings import Settings
from dfa_experiments._base.identity import identify
from dfa_experiments._base.records import Result
from dfa_experiments._storage.config import Config, RunEntry

_Grid = dict[str, list[object]]

_EXTRACTING_IN_0_1 = {
    *("extract-ablation", "extract-architectures", "extract-effectiveness", "extract-explain"),
    *("icl-extract", "quickstart"),
}


def upgraded(result: Result) -> Result:
    """The files of version 0.1 name no definition, and any fidelity in them has the old one."""
    if "fidelity_definition" not in result.model_fields_set:
        result.fidelity_definition = "with-asked"
    return result


def measures_fidelity(config: Config, results: Iterable[Result]) -> bool:
    """Older runs do not say, so a user's study is known by its first newer run."""
    built_in = all(run.source is None for run in config.runs)
    return (built_in and config.study in _EXTRACTING_IN_0_1) or any(
        result.fidelity_definition == "unasked" for result in results
    )


def _as_in_0_1_0(grid: _Grid) -> _Grid:
    earlier = {key: values for key, values in grid.items() if key != "model.init"}
    return earlier | {"epochs": [10]} if grid.get("model") == ["lstm-531k"] else earlier


def earlier_preset(config: Config | None) -> Callable[[_Grid], _Grid] | None:
    """What makes a built-in preset's grids those of the release that began the folder."""
    if config is None or not config.commands or any(run.source for run in config.runs):
        return None
    return _as_in_0_1_0 if config.commands[0].versions.get("dfa-experiments") == "0.1.0" else None


def stored_runs(
    config: Config | None, settings: type[Settings], current: RunEntry
) -> list[RunEntry]:
    """The folder's runs, each with the default of any setting that the study has gained since."""

    def completed(entry: RunEntry) -> RunEntry:
        gained = (settings.model_fields.keys() & current.settings) - entry.settings.keys()
        if entry.source != current.source or not gained:
            return entry
        defaults = settings.model_construct().model_dump(mode="json", include=gained)
        return entry.model_copy(update={"settings": entry.settings | defaults})

    return [completed(entry) for entry in config.runs] if config else []


def with_stored_ids(entries: Sequence[RunEntry], stored: Iterable[RunEntry]) -> list[RunEntry]:
    """Gives each run that the folder knows its stored id, which a gained setting would change."""

    def content(entry: RunEntry) -> str:
        return identify([entry.source, entry.settings, entry.seed])

    ids = {content(entry): entry.id for entry in stored}
    return [entry.model_copy(update={"id": ids.get(content(entry), entry.id)}) for entry in entries]
