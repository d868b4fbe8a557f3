"""Trained models that every study of this user shares, each under its `Work.content`.

A run folder keeps its own copy of each, so the cache may be deleted at any time, and a cache that
cannot be written costs only time.
"""

import functools
import hashlib
import importlib.util
import os
import shutil
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from dfa_core import atomic_write
from dfa_experiments._storage.checksums import RECORD, damage_to_model

VARIABLE = "DFA_EXPERIMENTS_CACHE"

_TRAINING_CODE = (
    "dfa_core",
    "icl_data",
    "seq_models",
    *(f"dfa_experiments.{n}" for n in ("_base", "_api", "_tasks", "_work")),
)


def has(content: str, device: str) -> bool:
    place = _place(content, device)
    return place is not None and os.access(place / RECORD, os.R_OK)


def fetch(content: str, device: str, target: Path) -> bool:
    """Copies the cached model into `target`, and says whether there was one."""
    source = _place(content, device)
    if source is None or not has(content, device):
        return False
    with suppress(FileNotFoundError):  # The cache was deleted meanwhile.
        _copy(source, target)
    if (target / RECORD).is_file() and (source / RECORD).is_file() and not damage_to_model(target):
        return True
    shutil.rmtree(target, ignore_errors=True)
    return False


def set_aside_if_damaged(content: str, device: str) -> Path | None:
    """Returns the damaged file. Its entry is renamed, so that a new one can take its place."""
    place, file = _place(content, device), None
    with suppress(OSError):
        if place is not None and (file := damage_to_model(place)):
            shutil.rmtree(aside := place.with_suffix(".damaged"), ignore_errors=True)
            place.rename(aside)
    return file


def publish(content: str, device: str, source: Path) -> None:
    target = _place(content, device)
    if target is None:
        return
    with suppress(OSError):
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as staging:
            _copy(source, Path(staging) / content)
            (Path(staging) / content).rename(target)


def _copy(source: Path, target: Path) -> None:
    """The record goes last, because it marks the folder as whole."""
    files = (path.relative_to(source) for path in source.rglob("*") if path.is_file())
    for name in sorted(files, key=lambda name: name == Path(RECORD)):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(target / name) as file:
            file.write((source / name).read_bytes())


def _place(content: str, device: str) -> Path | None:
    root = os.environ.get(VARIABLE) or user_cache_path("dfa-experiments")
    if root == "off":
        return None
    return Path(root) / f"{_code_hash()}-{device.partition(':')[0]}" / content


@functools.cache
def _code_hash() -> str:
    """Of the sources rather than their versions, which stand still in an editable install."""
    digest = hashlib.sha256(f"{version('torch')} {version('transformers')}".encode())
    for package in _TRAINING_CODE:
        spec = importlib.util.find_spec(package)
        assert spec is not None and spec.origin is not None
        for path in sorted(Path(spec.origin).parent.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
