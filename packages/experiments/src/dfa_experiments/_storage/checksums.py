"""The checksums with which a result or a model vouches for the files beside it."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from dfa_experiments._base.errors import DamagedFile
from dfa_experiments._base.records import Result, TrainingLog, WorkRecord

RECORD = "work.json"
_STATE = "state.safetensors"  # may be deleted once the model is trained


def of_exhibits(folder: Path, result: Result) -> dict[str, str]:
    stored = [folder / e.content for e in result.exhibits if e.kind != "text"]
    return _checksums(folder, (path for top in stored for path in (top, *top.rglob("*"))))


def of_model(folder: Path) -> dict[str, str]:
    return _checksums(folder, (p for p in folder.rglob("*") if p.name not in (RECORD, _STATE)))


def changed_file(folder: Path, checksums: Mapping[str, str]) -> Path | None:
    """One that is no longer as it was stored. A file that is gone does not count."""
    now = _checksums(folder, (folder / name for name in checksums))
    return next((folder / name for name in now if now[name] != checksums[name]), None)


def damage_to_model(folder: Path) -> Path | None:
    """The first file that keeps this model from opening, or its training from going on."""
    if not (folder / RECORD).is_file():
        return _damaged_tensors(list(folder.rglob("*.safetensors")))
    path = folder / RECORD
    try:
        if files := WorkRecord.read(path).files:
            missing = (folder / name for name in files if not (folder / name).is_file())
            return next(missing, None) or changed_file(folder, files)
        if (path := folder / "training.json").is_file():  # stored with no checksums
            TrainingLog.read(path)
    except DamagedFile:
        return path
    return _damaged_tensors([p for p in folder.rglob("*.safetensors") if p.name != _STATE])


def _damaged_tensors(paths: list[Path]) -> Path | None:
    if not paths:
        return None
    from seq_models import is_damaged  # loads torch

    return next(filter(is_damaged, paths), None)


def _checksums(folder: Path, paths: Iterable[Path]) -> dict[str, str]:
    names = sorted(path.relative_to(folder) for path in paths if path.is_file())
    return {
        name.as_posix(): hashlib.sha256((folder / name).read_bytes()).hexdigest()
        for name in names
        if not any(part.startswith(".") for part in name.parts)
    }
