"""The files of a user's own code that a file imports, read from the source without running it."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def local_imports(path: Path, root: Path) -> list[Path]:
    """Those under `root`, and those that a relative import names; and theirs in turn."""
    files = [path]
    for file in files:
        for place, name in _imported(file, root):
            for part in filter(None, name.split(".")):
                place /= part
                found = (place.with_suffix(".py"), place / "__init__.py")
                files += [each for each in found if each.is_file() and each not in files]
    return files[1:]


def _imported(file: Path, root: Path) -> Iterator[tuple[Path, str]]:
    """Each dotted name, with the folder that it starts from."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((root, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level <= len(file.parents):
                place = file.parents[node.level - 1] if node.level else root
                yield from ((place, f"{node.module or ''}.{alias.name}") for alias in node.names)
