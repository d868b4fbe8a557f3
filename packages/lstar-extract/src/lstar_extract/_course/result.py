"""What every result has, and its file: versioned, checksummed and written atomically."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeAlias

from dfa_core import atomic_write

from .._base.errors import ExtractionError
from .json_records import from_json, to_json
from .page import render_report

StopReason: TypeAlias = Literal["converged", "time", "queries", "interrupted", "failed"]

READABLE_STATES = 30
FILE_NAME = "result.json"
FORMAT = "lstar-extract-result"
_VERSION = 2
_CHECKSUM = f"{FORMAT}-sha256"
_RESTORE = "Restore the file from a copy, or run the extraction again."


@dataclass(frozen=True, repr=False, kw_only=True)
class Account:
    """The fields that the results of all kinds share.

    Attributes:
        stop_reason: "converged" if the method ran to its end, else "time", "queries",
            "interrupted" or, on an `ExtractionError`, "failed".
        queries: The words asked, for any purpose, whether the model or the cache answered.
        queries_sent: The words that really reached the model, with the checks of a cache.
        model_calls: The batches that were sent to the model.
        seconds: The time taken in all.
        test_source: Where the test words came from, in words.
        notes: Whatever else qualifies the result, such as words left out, as sentences.
    """

    _format: ClassVar[str]

    stop_reason: StopReason
    queries: int = 0
    queries_sent: int = 0
    model_calls: int = 0
    seconds: float = 0.0
    test_source: str
    notes: tuple[str, ...]

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the whole result to `result.json` in the folder, and return that file's path.

        The folder is made if it is missing. An earlier result in it is replaced atomically.

        Raises:
            ExtractionError: The folder cannot be written, or its `result.json` is not a result.
        """
        place = _as_path(folder)
        members = {"format": self._format, "version": _VERSION} | to_json(self)
        lines = (
            f'  "{key}": {json.dumps(value, ensure_ascii=False, allow_nan=False)}'
            for key, value in (members | {_CHECKSUM: _checksum(members)}).items()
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

    @classmethod
    def _from_version_1(cls, members: dict[str, Any]) -> dict[str, Any]:
        """Return the members of a file of version 1 as the present version has them."""
        return members

    def _repr_html_(self) -> str:
        return render_report(self)

    def _ending(self) -> str:
        """Such as "converged after 1,024 queries"."""
        reason = "out of " * (self.stop_reason in ("time", "queries")) + self.stop_reason
        return f"{reason} after {self.queries:,} queries"


def check_replaceable(folder: Path) -> None:
    """Raise if saving to the folder would replace a file that is no saved result."""
    path = folder / FILE_NAME
    # Searched rather than parsed, for marks at both ends, so that a damaged result is replaced.
    marks = FORMAT.encode(), b'\n  "queries_sent": '
    data = path.read_bytes() if path.is_file() else b""
    if data.strip(b"\0") and not any(mark in data for mark in marks):
        raise ExtractionError(
            f"{path} is not a result of lstar-extract, and would be lost. Choose another folder."
        )


def load_result(folder: str | os.PathLike[str]) -> Any:
    """Return the result that `save` or the command wrote to a folder, equal to the original.

    It is a `Result`, a `ProbabilisticResult` or a `Verdict`. The path of the `result.json` itself
    will do too.

    Raises:
        ExtractionError: There is no saved result, it is damaged, or a later release wrote it.
    """
    path, members = _read_json(_as_path(folder))
    members = members if isinstance(members, dict) else {}
    found, version, stored = members.get("format"), members.get("version"), members.get(_CHECKSUM)
    if found == "dfa-core":
        raise ExtractionError(
            f"{path} holds an automaton, not a result. Open it with dfa_core.load({str(path)!r})."
        )
    kind = next((kind for kind in Account.__subclasses__() if kind._format == found), None)
    if (stored or (kind and version == _VERSION)) and stored != _checksum(members):
        raise ExtractionError(f"{path} is damaged or edited: its checksum differs. {_RESTORE}")
    if kind is None:
        raise ExtractionError(
            f'{path} lacks "format": "{FORMAT}", so it is not a saved result. Give a folder '
            "that Result.save or the lstar-extract command wrote."
        )
    if type(version) is not int or version not in (1, _VERSION):
        raise ExtractionError(
            f"{path} has the format version {version!r:.40}, but this lstar-extract reads up to "
            f"version {_VERSION}. If a later release wrote it, upgrade lstar-extract."
        )
    try:
        return from_json(kind._from_version_1(members) if version == 1 else members, kind, "result")
    except (ExtractionError, LookupError, TypeError, ValueError) as error:
        raise ExtractionError(f"{path} is damaged: {error} {_RESTORE}") from None


def _checksum(members: dict[str, Any]) -> str:
    """Of the values, so that other line ends or spacing are no damage."""
    values = {key: value for key, value in members.items() if key != _CHECKSUM}
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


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
        raise ExtractionError(
            f"{path} is damaged, and not valid JSON: {error}. {_RESTORE}"
        ) from None


def _absence(folder: Path) -> str:
    if (automaton := folder / "automaton.json").is_file():
        return (
            f"{folder} holds an automaton but no {FILE_NAME}. Open the automaton with "
            f"dfa_core.load({str(automaton)!r}) and measure it with evaluate(automaton, model, "
            "words). For the frontier and the other figures, run the extraction again."
        )
    lack = f"holds no {FILE_NAME}" if folder.is_dir() else "does not exist"
    return f"{folder} {lack}. Give a folder that Result.save or the lstar-extract command wrote."
