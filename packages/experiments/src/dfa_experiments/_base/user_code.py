"""Loading and calling what users name as `FILE.py:name` or `module:name`."""

import builtins
import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from dfa_experiments._base.contents import Use, content_of_files, known, revision
from dfa_experiments._base.errors import ExperimentError, unknown
from dfa_experiments._base.identity import identify, identify_code, identify_file
from dfa_experiments._base.own_files import (
    Reads,
    imported_files,
    importer,
    noting_reads,
    own_modules,
    own_roots,
)


@dataclass(frozen=True)
class Code:
    """A module with the files beside it that it was hashed from, its own first.

    Attributes:
        paths: Where it looks for its helpers before anywhere else.
    """

    module: ModuleType
    sources: dict[Path, bytes]
    digest: str
    paths: list[str]


_loaded: dict[tuple[str, Path], Code] = {}
_read_on_import = Reads(set)
_hashes: dict[Path, str] = {}  # of the files behind every module that has been loaded
_searched: set[str] = set()  # what users' code has added to `sys.path`


def is_reference(text: str) -> bool:
    place, _, name = text.rpartition(":")
    importable = all(part.isidentifier() for part in place.split("."))
    return name.isidentifier() and (place.endswith(".py") or importable)


def with_mixers(options: Mapping[str, Any], change: Callable[[str], Any]) -> dict[str, Any]:
    """A model's options, with each of a user's mixers replaced by what `change` makes of it."""
    if not isinstance(mixers := options.get("mixers"), list | str):
        return dict(options)
    mixers = [mixers] if isinstance(mixers, str) else mixers
    return {**options, "mixers": [change(m) if is_reference(str(m)) else m for m in mixers]}


def own_code(model: str, options: Mapping[str, Any]) -> list[str]:
    """The references to a user's code that go into a model."""
    found = [model] if is_reference(model) else []
    with_mixers(options, found.append)
    return found


def load_object(reference: str) -> Any:
    place, _, name = reference.rpartition(":")
    module = _load(place).module
    if not hasattr(module, name):
        raise unknown(f"name in {place}", name, (n for n in vars(module) if n[0] != "_"))
    return getattr(module, name)


def fingerprint(reference: str) -> str:
    """The name as it is stored: a user's has its code's hash, and lacks the file's folder."""
    if not is_reference(reference):
        return reference
    name, digest = own_name(reference).rsplit("@", 1)
    helpers = Use(reference, identify(digest), lambda: content_of_files(files_of(reference)))
    if changed := revision(helpers):
        return f"{name}@{identify([digest, changed])[:12]}"
    return f"{name}@{known().aliases.get(digest, digest)}"


def own_name(reference: str) -> str:
    """The fingerprint in a new folder."""
    place, _, name = reference.rpartition(":")
    return f"{Path(place).name}:{name}@{_load(place).digest}" if place else reference


def files_of(reference: str, used: Iterable[object] = ()) -> set[Path]:
    """Its code, its helpers wherever they lie, and what any of them read as it was imported.

    The modules of its globals and of the `used` objects count too, however they were imported.
    """
    code = _load(reference.rpartition(":")[0])
    values = (*vars(code.module).values(), *used)
    homes = {v.__name__ if isinstance(v, ModuleType) else str(type(v).__module__) for v in values}
    homes |= {str(getattr(value, "__module__", "")) for value in filter(callable, values)}
    homes -= {code.module.__name__}
    files = {*code.sources, *(f for name, f in own_modules().items() if name in homes)}
    files = set(filter(Path.is_file, files))
    files.update(*[imported_files(file, partial(own_roots, code.paths)) for file in files])
    files.update(*[filter(Path.is_file, _read_on_import[file]) for file in files])
    _hashes.update({file: identify_file(file) for file in files - _hashes.keys()})
    return files


def loaded_code() -> list[Code]:
    return list(_loaded.values())


def forget_code() -> None:
    """A notebook outlives many versions of a file. An edit drops the imported helpers too."""
    _loaded.clear()
    sys.path[:] = [path for path in sys.path if path not in _searched]
    _searched.clear()
    if any(not file.is_file() or identify_file(file) != own for file, own in _hashes.items()):
        for name, file in own_modules().items():
            if file in _hashes:
                del sys.modules[name]
        _hashes.clear()
        _read_on_import.clear()


@contextmanager
def _noting_paths() -> Iterator[None]:
    """So that the next command finds the helpers that a new process would."""
    before = set(sys.path)
    try:
        yield
    finally:
        _searched.update(set(sys.path) - before)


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
            with _noting_paths(), noting_reads(_read_on_import):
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
    before, paths = set(sys.path), list[str]()

    def own_paths() -> list[str]:
        """Its folder and, first, what it adds to `sys.path` as it is imported."""
        return paths or [*(str(p) for p in sys.path if p not in before), str(path.parent)]

    vars(module)["__builtins__"] = vars(builtins) | {"__import__": importer(own_paths)}
    # Compiled from the hashed bytes: a cached .pyc misses an edit made within the same second.
    exec(compile(sources[path], path, "exec", dont_inherit=True), vars(module))
    paths += own_paths()
    return Code(module, sources, digest, paths)


def _load_module(name: str) -> Code:
    _search(Path.cwd())
    module = importlib.import_module(name)
    if module.__file__ is None:
        return Code(module, {}, "", [])
    sources = _sources(Path(module.__file__).resolve(), Path.cwd())
    return Code(module, sources, identify_code(sources.values()), [])


def _search(folder: Path) -> None:
    importlib.invalidate_caches()
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _sources(path: Path, root: Path) -> dict[Path, bytes]:
    with noting_reads(Reads(set)):
        return {file: file.read_bytes() for file in (path, *imported_files(path, lambda _: [root]))}


def parameters_of(factory: Any) -> dict[str, Any] | None:
    """Each parameter's default, or None if the factory takes any keyword."""
    parameters = inspect.signature(factory).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return {parameter.name: parameter.default for parameter in parameters}


def unusual(options: Mapping[str, Any], usual: Mapping[str, Any] | None) -> dict[str, Any]:
    """The options that do not have their default values."""
    usual, none = usual or {}, inspect.Parameter.empty
    return {k: v for k, v in options.items() if (usual.get(k, none) == v) is not True}


def check_options(
    group: str, options: Collection[str], known: Collection[str] | None, given: Collection[str]
) -> None:
    """Refuses `group.*` settings that are not known, or that the runner gives itself."""
    for name in options:
        if name in given:
            raise ExperimentError(f"{group}.{name} is set by the study.")
        if known is not None and name not in known:
            valid = (f"{group}.{other}" for other in known if other not in given)
            raise unknown("setting", f"{group}.{name}", valid)


def call(name: str, factory: Any, seed: int, arguments: Mapping[str, object]) -> Any:
    """With the global generators seeded, so that every process gets the same from it."""
    from seq_models import seeded

    try:
        with _noting_paths(), seeded(seed % 2**32):
            return factory(**arguments)
    except Exception as error:
        raise ExperimentError(
            f"{name}, called with {', '.join(arguments)}, raised {blame(error)}"
        ) from error
