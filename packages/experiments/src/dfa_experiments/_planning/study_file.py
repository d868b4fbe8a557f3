"""TOML files that name a study and its settings."""

import codecs
import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dfa_experiments._api.settings import Settings
from dfa_experiments._base.errors import ExperimentError, unknown
from dfa_experiments._base.user_code import is_reference
from dfa_experiments._planning.resolve import takes_path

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
            key: _rebase(value, self.folder, takes_path(settings, key))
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
    data = path.read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ExperimentError(f"{path}, line {line} is not UTF-8. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse(text: str, base: Path) -> StudyFile:
    top = tomllib.loads(text)
    study, preset, seeds = (top.pop(key, None) for key in _KEYS[:3])
    values: dict[str, object] = {}
    for name, table in top.items():
        if not isinstance(table, dict):
            raise ExperimentError(f"{unknown('key', name, _KEYS)} Settings go under [settings].")
        for key, value in _dotted(table, "" if name == "settings" else f"{name}.").items():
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


def _dotted(table: dict[str, Any], prefix: str) -> dict[str, object]:
    flat: dict[str, object] = {}
    for key, value in table.items():
        flat |= (
            _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _rebase(value: Any, base: Path, may_be_file: bool) -> Any:
    """A `FILE.py:name`, or a file that exists where one can stand, is relative to the TOML file."""
    if isinstance(value, list):
        return [_rebase(item, base, may_be_file) for item in value]
    if not isinstance(value, str):
        return value
    # Path.is_file raises on long text.
    names_file = may_be_file and os.path.isfile(base / value)  # noqa: PTH113
    names_code = ".py:" in value and is_reference(value)
    return os.fspath(base / value) if names_file or names_code else value
