"""All that adapts the run folders of earlier releases. Nothing else knows of them."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from dfa_experiments._api.settings import Settings
from dfa_experiments._base.identity import identify
from dfa_experiments._base.records import Result
from dfa_experiments._base.user_code import Code, loaded_code
from dfa_experiments._storage.config import Config, RunEntry

_Grid = dict[str, list[object]]

_EXTRACTING_IN_0_1 = {
    *("extract-ablation", "extract-architectures", "extract-effectiveness", "extract-explain"),
    *("icl-extract", "quickstart"),
}


@dataclass(frozen=True)
class Legacy:
    """What makes a command plan the runs that it planned under the release that began a folder.

    Attributes:
        revise: Gives a built-in preset's grid as that release had it.
        has_recipes: Whether a model that the preset lacks brings its own recipe.
        aliases: For the hashes of users' code, those of its bytes that version 0.1 stored.
    """

    revise: Callable[[_Grid], _Grid] = dict
    has_recipes: bool = True
    aliases: dict[str, str] = field(default_factory=dict)


def upgraded(result: Result) -> Result:
    """The files of version 0.1 name no definition, and any fidelity in them has the old one."""
    if "fidelity_definition" not in result.model_fields_set:
        result.fidelity_definition = "with-asked"
    return result


def keep_meanings_apart(results: Collection[Result]) -> None:
    """In version 0.1 the last training loss was an epoch's mean, which today's is not."""
    last, mean = "last training loss", "training loss in the last epoch"
    if any(mean in result.metrics for result in results):
        for result in results:
            if last in result.metrics and mean not in result.metrics:
                result.metrics[mean] = result.metrics.pop(last)


def measures_fidelity(config: Config, results: Iterable[Result]) -> bool:
    """Older runs do not say, so a user's study is known by its first newer run."""
    built_in = all(run.source is None for run in config.runs)
    return (built_in and config.study in _EXTRACTING_IN_0_1) or any(
        result.fidelity_definition == "unasked" for result in results
    )


def _as_in_0_1_0(grid: _Grid) -> _Grid:
    earlier = {key: values for key, values in grid.items() if key != "model.init"}
    return earlier | {"epochs": [10]} if grid.get("model") == ["lstm-531k"] else earlier


def legacy_of(config: Config | None) -> Legacy:
    """Call it once the command's own code is loaded."""
    if config is None or not config.commands:
        return Legacy()
    version = config.commands[0].versions.get("dfa-experiments", "")
    built_in = not any(run.source for run in config.runs)
    known = config.model_dump_json(include={"runs"})
    hashes = {code.digest: _hash_in_0_1(code) for code in loaded_code()}
    return Legacy(
        revise=_as_in_0_1_0 if built_in and version == "0.1.0" else dict,
        has_recipes=not version.startswith("0.1."),
        aliases=config.aliases | {new: old for new, old in hashes.items() if f'@{old}"' in known},
    )


def _hash_in_0_1(code: Code) -> str:
    return hashlib.sha256(b"\0".join(code.sources.values())).hexdigest()[:12]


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
