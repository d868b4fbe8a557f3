"""Objects that users name as `FILE.py:name` or `module:name`: their models and their studies."""

import functools
import hashlib
import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from dfa_experiments._base.errors import ExperimentError, unknown
from dfa_experiments._base.local_imports import local_imports


def is_reference(text: str) -> bool:
    place, _, name = text.rpartition(":")
    importable = all(part.isidentifier() for part in place.split("."))
    return name.isidentifier() and (place.endswith(".py") or importable)


def load_object(reference: str) -> Any:
    place, _, name = reference.rpartition(":")
    module, _ = _load(place)
    if not hasattr(module, name):
        raise unknown(f"name in {place}", name, (n for n in vars(module) if n[0] != "_"))
    return getattr(module, name)


def fingerprint(reference: str) -> str:
    """The reference as it is stored: with its code's hash, and without the file's folder."""
    place, _, name = reference.rpartition(":")
    return f"{Path(place).name}:{name}@{_load(place)[1]}"


@functools.cache
def _load(place: str) -> tuple[ModuleType, str]:
    """The module and its hash, taken together so that an edit cannot come between them."""
    if place.endswith(".py") and not Path(place).is_file():
        raise ExperimentError(f"There is no file {place} (looked from {Path.cwd()}).")
    try:
        return _load_file(Path(place).resolve()) if place.endswith(".py") else _load_module(place)
    except (Exception, SystemExit) as error:
        raise ExperimentError(f"Cannot import {place}: {type(error).__name__}: {error}") from error


def _load_file(path: Path) -> tuple[ModuleType, str]:
    source = path.read_bytes()
    digest = _digest(source, path, path.parent)
    module = ModuleType(f"_user_{path.stem}_{digest}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    _search(path.parent)
    # Compiled from the hashed bytes: a cached .pyc misses an edit made within the same second.
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module, digest


def _load_module(name: str) -> tuple[ModuleType, str]:
    _search(Path.cwd())
    module = importlib.import_module(name)
    if module.__file__ is None:
        return module, ""
    path = Path(module.__file__).resolve()
    return module, _digest(path.read_bytes(), path, Path.cwd())


def _search(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _digest(source: bytes, path: Path, root: Path) -> str:
    sources = [source, *(file.read_bytes() for file in local_imports(path, root))]
    return hashlib.sha256(b"\0".join(sources)).hexdigest()[:12]
