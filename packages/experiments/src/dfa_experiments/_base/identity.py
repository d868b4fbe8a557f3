"""The hashes that name runs, models, data and code. Folders depend on them: never change one."""

import ast
import functools
import glob
import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def identify(description: object) -> str:
    text = json.dumps(description, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def identify_arrays(arrays: Iterable[ArrayLike]) -> str:
    """Real numbers count to 16 binary places, since machines differ in the last ones."""
    digest = hashlib.sha256()
    for array in map(np.asarray, arrays):
        digest.update(repr(array.shape).encode())
        if array.dtype.kind == "f":
            array = np.round(array.astype(np.float64) * 2**16) + 0.0
        digest.update(array.astype(np.float64).tobytes())
    return digest.hexdigest()[:12]


def identify_file(path: Path) -> str:
    status = path.stat()
    return _content(path.resolve(), status.st_mtime_ns, status.st_ctime_ns, status.st_size)


@functools.cache
def _content(path: Path, *_status: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def identify_code(sources: Iterable[bytes]) -> str:
    """Comments, docstrings, quotes, line ends and layout make no difference."""
    return identify([_meaning(source) for source in sources])[:12]


def _meaning(source: bytes) -> object:
    try:
        return _tree(ast.parse(source))
    except (SyntaxError, ValueError):  # a compiled module, or a broken one that is never imported
        return source.hex()


def _tree(node: object) -> object:
    """Unlike `ast.dump`, it leaves out the empty fields that each version of Python adds."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, list):
        return [_tree(item) for item in node if not _says_nothing(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = {name: _tree(value) for name, value in ast.iter_fields(node)}
    return [type(node).__name__, {k: v for k, v in fields.items() if v is not None and v != []}]


def _says_nothing(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def expand(patterns: str | list[str]) -> list[str]:
    """The files that names or patterns such as `automata/*.json` give. A miss stays as it is."""
    return [
        name
        for pattern in ([patterns] if isinstance(patterns, str) else patterns)
        for name in ([pattern] if is_file(pattern) else sorted(glob.glob(pattern)) or [pattern])  # noqa: PTH207
    ]


def is_file(value: object) -> bool:
    # Path.is_file raises on long text.
    return isinstance(value, str) and os.path.isfile(value)  # noqa: PTH113


def stored_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Each file as its name and the hash of its content, without its folder."""
    return {key: _stored(key, value) for key, value in options.items()}


def _stored(key: str, value: Any) -> Any:
    items = value if isinstance(value, list) else [value]
    if key == "files" and all(isinstance(item, str) for item in items):
        value = expand(items)
    if isinstance(value, list):
        return [_stored("", item) for item in value]
    if not is_file(value):
        return value
    return f"{Path(value).name}@{identify_file(Path(value))}"
