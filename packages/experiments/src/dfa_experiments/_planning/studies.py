"""Finding a study: by its name, or in a TOML file that also gives its settings."""

import importlib
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dfa_experiments._studies as _studies
from dfa_core import read_text
from dfa_experiments._api.settings import Settings
from dfa_experiments._api.study import Study
from dfa_experiments._base.errors import ExperimentError, unknown
from dfa_experiments._base.identity import is_file
from dfa_experiments._base.user_code import is_reference, load_object
from dfa_experiments._planning.resolve import takes_path


def _modules() -> dict[str, str]:
    root = Path(_studies.__file__).parent
    paths = (path.relative_to(root).with_suffix("").parts for path in root.rglob("*.py"))
    return {
        parts[-1].replace("_", "-"): ".".join((_studies.__name__, *parts))
        for parts in paths
        if not any(part.startswith(("_", ".")) for part in parts)
    }


def study_names() -> list[str]:
    return sorted(_modules())


def find_study(reference: str) -> Study[Any]:
    """A built-in study by its name, or a user's as `FILE.py:name` or `module:name`."""
    if is_reference(reference):
        study = load_object(reference)
    elif reference in study_names():
        study = importlib.import_module(_modules()[reference]).study
    elif reference.endswith(".py"):
        raise ExperimentError(f"Name the study inside the file, as in {reference}:study.")
    else:
        raise unknown("study", reference, study_names())
    if not isinstance(study, Study):
        raise ExperimentError(f"{reference} is a {type(study).__name__}, not a Study.")
    return study


_KEYS = ("study", "preset", "seeds", "settings")


@dataclass(frozen=True)
class StudyFile:
    text: str
    study: str
    preset: str | None
    seeds: int | None
    values: dict[str, object]
    folder: Path

    def values_for(self, settings: type[Settings]) -> dict[str, object]:
        return {
            key: _within(value, self.folder)
            if key.endswith(".files") and takes_path(settings, key)
            else _rebase(value, self.folder, takes_path(settings, key))
            for key, value in self.values.items()
        }


def read_study_file(path: Path) -> StudyFile:
    text = _read_text(path)
    try:
        return _parse(text, path.resolve().parent)
    except (tomllib.TOMLDecodeError, ExperimentError) as error:
        raise ExperimentError(f"{path}: {error}") from None


def _read_text(path: Path) -> str:
    if not path.is_file():
        raise ExperimentError(f"There is no file {path}.")
    try:
        return read_text(path)
    except ValueError as error:
        raise ExperimentError(str(error)) from None


def _parse(text: str, base: Path) -> StudyFile:
    top = tomllib.loads(text)
    study, preset, seeds = (top.pop(key, None) for key in _KEYS[:3])
    values: dict[str, object] = {}
    for name, table in top.items():
        if isinstance(table, list) and table and all(isinstance(item, dict) for item in table):
            raise ExperimentError(
                f"[[{name}]] makes a list of tables. Write [{name}], with single brackets, once. "
                "To sweep a setting, give it a list of values."
            )
        if not isinstance(table, dict):
            raise ExperimentError(f"{unknown('key', name, _KEYS)} Settings go under [settings].")
        for key, value in dotted(table, "" if name == "settings" else f"{name}.").items():
            if key in values:
                raise ExperimentError(f"{key} is given twice.")
            values[key] = value
    if not isinstance(study, str):
        raise ExperimentError('It must start by naming its study, as in study = "quickstart".')
    if preset not in (None, "quick", "paper"):
        raise unknown("preset", str(preset), ("quick", "paper"))
    if seeds is not None and (type(seeds) is not int or seeds < 1):
        raise ExperimentError(f"seeds is the number of seeds, 1 or more, not {seeds!r}.")
    return StudyFile(text, _rebase(study, base, False), preset, seeds, values, base)


def dotted(table: Mapping[str, Any], prefix: str) -> dict[str, object]:
    flat: dict[str, object] = {}
    for key, value in table.items():
        flat |= (
            dotted(value, f"{prefix}{key}.")
            if isinstance(value, Mapping)
            else {prefix + key: value}
        )
    return flat


def _within(patterns: Any, base: Path) -> Any:
    if isinstance(patterns, list):
        return [_within(item, base) for item in patterns]
    return os.fspath(base / patterns) if isinstance(patterns, str) else patterns


def _rebase(value: Any, base: Path, may_be_file: bool) -> Any:
    """A `FILE.py:name`, or a file that exists where one can stand, is relative to the TOML file."""
    if isinstance(value, list):
        return [_rebase(item, base, may_be_file) for item in value]
    if not isinstance(value, str):
        return value
    if value.endswith(")") and ".py:" in value:  # a model with options
        return re.sub(r"[^,=(\[\s][^,=(\[]*\.py:\w+", lambda m: os.fspath(base / m[0]), value)
    names_file = may_be_file and is_file(os.fspath(base / value))
    names_code = ".py:" in value and is_reference(value)
    return os.fspath(base / value) if names_file or names_code else value
