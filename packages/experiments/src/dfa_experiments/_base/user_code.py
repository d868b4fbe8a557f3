"""Objects that users name as `FILE.py:name` or `module:name`: their tasks, models and studies."""

import importlib
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from dfa_experiments._base.errors import ExperimentError, unknown
from dfa_experiments._base.identity import identify_code
from dfa_experiments._base.local_imports import local_imports


@dataclass(frozen=True)
class Code:
    """A module with the files that it was hashed from, its own first."""

    module: ModuleType
    sources: dict[Path, bytes]
    digest: str


_loaded: dict[tuple[str, Path], Code] = {}
_aliases: ContextVar[Mapping[str, str]] = ContextVar("aliases")


def is_reference(text: str) -> bool:
    place, _, name = text.rpartition(":")
    importable = all(part.isidentifier() for part in place.split("."))
    return name.isidentifier() and (place.endswith(".py") or importable)


def load_object(reference: str) -> Any:
    place, _, name = reference.rpartition(":")
    module = _load(place).module
    if not hasattr(module, name):
        raise unknown(f"name in {place}", name, (n for n in vars(module) if n[0] != "_"))
    return getattr(module, name)


def fingerprint(reference: str) -> str:
    """The reference as it is stored: with its code's hash, and without the file's folder."""
    place, _, name = reference.rpartition(":")
    digest = _load(place).digest
    return f"{Path(place).name}:{name}@{_aliases.get({}).get(digest, digest)}"


@contextmanager
def known_as(aliases: Mapping[str, str]) -> Iterator[None]:
    """In the block, code keeps the hashes under which a run folder knows it."""
    token = _aliases.set(aliases)
    try:
        yield
    finally:
        _aliases.reset(token)


def loaded_code() -> list[Code]:
    return list(_loaded.values())


def forget_edited() -> None:
    """A notebook outlives many versions of a file."""
    for key, code in list(_loaded.items()):
        if any(not p.is_file() or p.read_bytes() != text for p, text in code.sources.items()):
            del _loaded[key]
            for name, module in list(sys.modules.items()):
                file = getattr(module, "__dict__", {}).get("__file__")
                if name != "__main__" and file and Path(file).resolve() in code.sources:
                    del sys.modules[name]


def blame(error: BaseException, *files: Path) -> str:
    """The error, with the last line of the user's own code that led to it."""
    own = {*files, *(path for code in _loaded.values() for path in code.sources)}
    frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename) in own]
    where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{where}"


def _load(place: str) -> Code:
    """The module and its hash are taken together, so that an edit cannot come between them."""
    key = place, Path.cwd()
    if place == "__main__":
        raise ExperimentError("Workers cannot import a script's own names. Give FILE.py:name.")
    if key not in _loaded:
        if place.endswith(".py") and not Path(place).is_file():
            raise ExperimentError(f"There is no file {place} (looked from {Path.cwd()}).")
        path = Path(place).resolve()
        try:
            _loaded[key] = _load_file(path) if place.endswith(".py") else _load_module(place)
        except (Exception, SystemExit) as error:
            raise ExperimentError(f"Cannot import {place}: {blame(error, path)}") from error
    return _loaded[key]


def _load_file(path: Path) -> Code:
    sources = _sources(path, path.parent)
    digest = identify_code(sources.values())
    module = ModuleType(f"_user_{path.stem}_{digest}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    _search(path.parent)
    # Compiled from the hashed bytes: a cached .pyc misses an edit made within the same second.
    exec(compile(sources[path], path, "exec", dont_inherit=True), vars(module))
    return Code(module, sources, digest)


def _load_module(name: str) -> Code:
    _search(Path.cwd())
    module = importlib.import_module(name)
    if module.__file__ is None:
        return Code(module, {}, "")
    sources = _sources(Path(module.__file__).resolve(), Path.cwd())
    return Code(module, sources, identify_code(sources.values()))


def _search(folder: Path) -> None:
    importlib.invalidate_caches()
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _sources(path: Path, root: Path) -> dict[Path, bytes]:
    return {file: file.read_bytes() for file in (path, *local_imports(path, root))}
