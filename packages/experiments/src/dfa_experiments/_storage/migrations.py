"""The folders of earlier releases, translated as they are opened. Nothing else knows of them.

No stored result is rewritten. The translated config is stored by the next `experiments run`.
"""

import hashlib
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from dfa_experiments._base.records import Definition, Result
from dfa_experiments._base.user_code import loaded_code
from dfa_experiments._storage.config import Command, Config, RunEntry
from dfa_experiments._tasks.registry import family_of
from dfa_experiments._tasks.tracking import TrackingOptions
from dfa_experiments._tasks.trajectories import may_share_automata

FIDELITY = "fidelity definition"
"""It stands among the settings, and no setting's name can have a space."""

_PRESENT: Definition = "guarded"
_CAVEATS = {
    "with-asked": "counted asked words, whose answers the extraction had used",
    "unasked": "left out the asked words, which are the hard ones",
}
_EXTRACTING = {
    *("extract-ablation", "extract-architectures", "extract-effectiveness", "extract-explain"),
    *("icl-extract", "quickstart"),
}


def translated(config: Config) -> Config:
    """Gives each run that names no release what today's runs have."""
    if all(run.release is not None for run in config.runs):
        return config
    runs = [
        run.model_copy(update={"settings": _settings(config.study, run.settings), "release": ""})
        for run in config.runs
    ]
    for preset in {run.preset for run in runs}:
        commands = [command for command in config.commands if command.preset == preset]
        _note_given([run for run in runs if run.preset == preset], commands)
    return config.model_copy(update={"runs": runs})


def _settings(study: str, stored: dict[str, Any]) -> dict[str, Any]:
    """With the values that later settings had in effect, and a mark for each fault since mended."""
    had: dict[str, Any] = {"start_token": True} if study == "icl-pretrained" else {}
    if not {"model", "task", "curriculum", "stage_gap"} <= stored.keys():
        return stored | had
    had["decay_all"] = True
    if stored.get("model.mixer", stored["model"]) == "mamba2":
        had["model.unit_keys"] = True
    task, earlier = (_group(stored, group) for group in ("task", "curriculum"))
    for name in stored["curriculum"]:
        own = {k: v for k, v in task.items() if k != "files" or name == stored["task"]} | earlier
        if may_share_automata((name, own), (stored["task"], task)):
            had["curriculum holds"] = "test automata"
    tested, test = family_of(stored.get("test") or stored["task"]), _group(stored, "test")
    lengths = test.keys() & {"length", "test_from", "test_length"}
    if tested is TrackingOptions and lengths == {"length"}:
        had["test scores"] = "all longer prefixes too"
    return stored | {key: value for key, value in had.items() if key not in stored}


def _group(settings: Mapping[str, Any], group: str) -> dict[str, Any]:
    return {k.partition(".")[2]: v for k, v in settings.items() if k.startswith(f"{group}.")}


def _note_given(runs: list[RunEntry], commands: list[Command]) -> None:
    """A value was given if a command has it, unless it must be another command's default too."""
    typed = [dict(text.partition("=")[::2] for text in command.overrides) for command in commands]
    for key in {key for overrides in typed for key in overrides}:
        values = {_plain(v) for overrides in typed for v in overrides.get(key, "").split(",")}
        values |= {_plain(overrides.get(key, "")) for overrides in typed}
        given = [run for run in runs if key in run.settings and _plain(run.settings[key]) in values]
        if all(key in overrides for overrides in typed):
            given = runs
        elif len(given) == len(runs):
            given = []
        for run in given:
            run.given = sorted([*run.given, key])


def _plain(value: object) -> object:
    """The same for a value as it is typed and as it is stored."""
    text = ",".join(map(str, value)) or "none" if isinstance(value, list) else str(value)
    with suppress(ValueError):
        return float(text)
    return text.strip("[]").lower()


def aliases(config: Config) -> dict[str, str]:
    """For the hashes of the code that is loaded, those of its bytes that version 0.1 stored."""
    stored, found = config.model_dump_json(include={"runs"}), dict(config.aliases)
    for code in loaded_code():
        old = hashlib.sha256(b"\0".join(code.sources.values())).hexdigest()[:12]
        found |= {code.digest: old} if f'@{old}"' in stored else {}
    return found


def definition_in_use() -> Definition | None:
    """For a run just measured in this process. A user's study need not say that it extracts."""
    return _PRESENT if "lstar_extract" in sys.modules else None


def kept_apart(config: Config, results: Mapping[str, Result]) -> tuple[Config, dict[str, Result]]:
    """With the figures whose meaning has changed under other names or other settings."""
    found = {run: result.model_copy(deep=False) for run, result in results.items()}
    last, mean = "last training loss", "training loss in the last epoch"
    if any(mean in result.metrics for result in found.values()):
        for result in (result for result in found.values() if mean not in result.metrics):
            result.metrics = {mean if k == last else k: v for k, v in result.metrics.items()}
    # Version 0.1 names no definition, so a user's study is known by its first newer run.
    built_in = config.study in _EXTRACTING and not any(run.source for run in config.runs)
    # icl-pretrained imports lstar-extract only to load its model.
    marked = config.study != "icl-pretrained" and any(r.fidelity_definition for r in found.values())
    if not (built_in or marked):
        return config, found
    runs = [
        run.model_copy(
            update={"settings": run.settings | {FIDELITY: _definition(found.get(run.id))}}
        )
        for run in config.runs
    ]
    return config.model_copy(update={"runs": runs}), found


def _definition(result: Result | None) -> Definition:
    if result is None or result.error is not None:
        return _PRESENT
    named = "fidelity_definition" in result.model_fields_set
    return result.fidelity_definition or _PRESENT if named else "with-asked"


def caveat(config: Config) -> str:
    """What a reader must know of the runs that `kept_apart` marked; empty if there are none."""
    marks = {run.settings.get(FIDELITY) for run in config.runs}
    told = [
        f"In the runs whose fidelity definition is {mark}, the fidelities {fault}, and so may be "
        "too high."
        for mark, fault in _CAVEATS.items()
        if mark in marks
    ]
    advice = (
        "They are never pooled with others. To measure them by the present rule, run the study in "
        "a new folder, or in its own with --remeasure."
    )
    return " ".join([*told, advice]) if told else ""
