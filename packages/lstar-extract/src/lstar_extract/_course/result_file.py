"""A saved result: `result.json` in a folder, with a format version, written atomically."""

import json
import os
from pathlib import Path
from typing import Any

from dfa_core import atomic_write

from .._base.errors import ExtractionError
from .._probabilistic.records import ProbabilisticAccount
from .json_records import from_json, to_json

FILE_NAME = "result.json"
_FORMAT = "lstar-extract-result"
_PROBABILISTIC = f"{_FORMAT}-probabilistic"
_VERSION = 1
_RESTORE = "Restore the file from a copy, or run the extraction again."


def check_replaceable(folder: Path) -> None:
    """Raise if saving to the folder would replace a file that is no saved result."""
    path = folder / FILE_NAME
    # Searched rather than parsed, so that a damaged result can be replaced.
    if path.is_file() and (data := path.read_bytes()) and _FORMAT.encode() not in data:
        raise ExtractionError(
            f"{path} is not a result of lstar-extract, and would be lost. Choose another folder."
        )


def write_record(record: object, folder: str | os.PathLike[str]) -> Path:
    """Write a result's fields, one to a line, and return the file's path."""
    place = _as_path(folder)
    members = {"format": _format_of(type(record)), "version": _VERSION} | to_json(record)
    lines = (
        f'  "{key}": {json.dumps(value, ensure_ascii=False, allow_nan=False)}'
        for key, value in members.items()
    )
    # A lone surrogate becomes \udXXX, which is also JSON's escape for it.
    data = ("{\n" + ",\n".join(lines) + "\n}\n").encode(errors="backslashreplace")
    try:
        check_replaceable(place)
        place.mkdir(parents=True, exist_ok=True)
        with atomic_write(place / FILE_NAME) as file:
            file.write(data)
    except OSError as error:
        raise ExtractionError(
            f"Cannot save the result in the folder {place}: {error.strerror or error}. "
            "Choose another folder."
        ) from error
    return place / FILE_NAME


def read_record(kinds: tuple[type, ...], folder: str | os.PathLike[str]) -> Any:
    """Read one of the `kinds` that `write_record` wrote, given its folder or the file itself."""
    path, members = _read_json(_as_path(folder))
    found = members.get("format") if isinstance(members, dict) else None
    if found == "dfa-core":
        raise ExtractionError(
            f"{path} holds an automaton, not a result. Open it with dfa_core.load({str(path)!r})."
        )
    kind = next((kind for kind in kinds if _format_of(kind) == found), None)
    if kind is None:
        raise ExtractionError(
            f'{path} lacks "format": "{_FORMAT}", so it is not a saved result. Give a folder '
            "that Result.save or the lstar-extract command wrote."
        )
    version = members.get("version")
    if type(version) is not int or version != _VERSION:
        raise ExtractionError(
            f"{path} has the format version {version!r:.40}, but this lstar-extract reads version "
            f"{_VERSION}. If a later release wrote it, upgrade lstar-extract."
        )
    try:
        return from_json(members, kind, "result")
    except ExtractionError as error:
        raise ExtractionError(f"{path} is damaged: {error} {_RESTORE}") from None


def _format_of(kind: type) -> str:
    return _PROBABILISTIC if issubclass(kind, ProbabilisticAccount) else _FORMAT


def _as_path(folder: object) -> Path:
    if not isinstance(folder, str | os.PathLike):
        raise ExtractionError(f"A result's folder must be a path, not {folder!r:.80}.")
    return Path(folder).expanduser()


def _read_json(place: Path) -> tuple[Path, Any]:
    path = place
    try:
        path = place if place.is_file() else place / FILE_NAME
        return path, json.loads(path.read_bytes())
    except FileNotFoundError:
        raise ExtractionError(_absence(place)) from None
    except OSError as error:
        raise ExtractionError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, RecursionError) as error:
        raise ExtractionError(f"{path} is not valid JSON: {error}. {_RESTORE}") from None


def _absence(folder: Path) -> str:
    automaton = folder / "automaton.json"
    if automaton.is_file():
        return (
            f"{folder} holds an automaton but no {FILE_NAME}, as the command wrote it before it "
            f"saved whole results. Open the automaton with dfa_core.load({str(automaton)!r}) and "
            "measure it with evaluate(automaton, model, words). For the frontier and the other "
            "figures, run the extraction again."
        )
    lack = f"holds no {FILE_NAME}" if folder.is_dir() else "does not exist"
    return f"{folder} {lack}. Give a folder that Result.save or the lstar-extract command wrote."
