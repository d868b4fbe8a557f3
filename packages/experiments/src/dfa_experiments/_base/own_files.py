"""Which files a user's own code imports and reads. Installed libraries are not their own."""

import ast
import builtins
import functools
import os
import sys
import sysconfig
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

_INSTALLED = {"site-packages", "dist-packages"}
_INSTALLED |= {"dfa_core", "icl_data", "seq_models", "lstar_extract", "dfa_experiments"}
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", sysconfig.get_path("stdlib"))

Reads = defaultdict[Path, set[Path]]
"""For a file of code, the files that it has read."""

_reads = ContextVar[Reads | None]("reads", default=None)


@functools.cache
def is_own(file: str) -> bool:
    path = Path(file)
    installed = _INSTALLED & {*path.parts} or any(map(path.is_relative_to, _SYSTEM))
    return path.is_absolute() and not installed


def own_modules() -> dict[str, Path]:
    """The imported ones' files, without asking a module, since a lazy one would then import."""
    files = {
        name: getattr(m, "__dict__", {}).get("__file__") for name, m in sys.modules.copy().items()
    }
    own = {name: file for name, file in files.items() if isinstance(file, str) and is_own(file)}
    return {name: Path(file).resolve() for name, file in own.items() if name != "__main__"}


def imported_files(path: Path, roots_of: Callable[[str], Sequence[Path]]) -> list[Path]:
    """Those that it names, and theirs in turn. `roots_of` gives the places of a top-level name."""
    files = [path]
    for file in files:
        for place, name in _imported(file, roots_of):
            for part in filter(None, name.split(".")):
                place /= part
                found = (place.with_suffix(".py"), place / "__init__.py")
                files += [each for each in found if each.is_file() and each not in files]
    return files[1:]


def _imported(file: Path, roots_of: Callable[[str], Sequence[Path]]) -> Iterator[tuple[Path, str]]:
    """Each dotted name, with the folder that it starts from."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            names, level = [], getattr(node, "level", 0)
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and level <= len(file.parents):
                names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
            for name in names:
                roots = [file.parents[level - 1]] if level else roots_of(name.partition(".")[0])
                yield from ((root, name) for root in roots)


def own_roots(paths: list[str], name: str) -> list[Path]:
    """Where a top-level name is found, in `paths` or else as usual. Nowhere for a library's."""
    usual = next(filter(None, (finder.find_spec(name, None) for finder in sys.meta_path)), None)
    if usual and usual.origin and not is_own(usual.origin):
        return []
    spec = PathFinder.find_spec(name, paths) or usual
    places = (spec.submodule_search_locations or [str(spec.origin)]) if spec else []
    return [Path(place).resolve().parent for place in places if is_own(place)]


def importer(own_paths: Callable[[], list[str]]) -> Callable[..., Any]:
    """An `__import__` for one file, to which `utils` means its own and not another file's."""

    def importing(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        top, paths = name.partition(".")[0], own_paths()
        if level or not (PathFinder.find_spec(top, paths) and own_roots(paths, top)):
            return builtins.__import__(name, globals, locals, fromlist, level)
        _drop_namesakes(paths)
        sys.path[:0] = paths
        try:
            return builtins.__import__(name, globals, locals, fromlist, level)
        finally:
            for path in paths:
                sys.path.remove(path)

    return importing


def _drop_namesakes(paths: list[str]) -> None:
    clashing = set[str]()
    for name, file in own_modules().items():
        if PathFinder.find_spec(top := name.partition(".")[0], paths):
            places = [root / n for root in own_roots(paths, top) for n in (top, f"{top}.py")]
            clashing |= set() if any(map(file.is_relative_to, places)) else {top}
    for name in [name for name in sys.modules if name.partition(".")[0] in clashing]:
        del sys.modules[name]


@contextmanager
def noting_reads(reads: Reads) -> Iterator[None]:
    """Of the files that are opened through Python, by own code or by a library on its behalf."""
    _listen()
    token = _reads.set(reads)
    try:
        yield
    finally:
        _reads.reset(token)


@functools.cache
def _listen() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or (reads := _reads.get()) is None:
        return
    file, _, flags = arguments
    if isinstance(file, int) or flags & (os.O_WRONLY | os.O_RDWR):
        return
    path = Path(os.fsdecode(file)).absolute()
    for frame, _ in traceback.walk_stack(sys._getframe()):
        reader = frame.f_code.co_filename
        if reader.startswith("<frozen importlib"):  # what a library reads as it is imported
            return
        if is_own(reader):
            if is_own(str(path)) and ".cache" not in path.parts:
                reads[Path(reader).resolve()].add(path)
            return
