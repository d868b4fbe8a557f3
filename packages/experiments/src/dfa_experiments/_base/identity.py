"""The hashes that name runs, models and users' code. Folders depend on them: never change one."""

import ast
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path


def identify(description: object) -> str:
    text = json.dumps(description, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def identify_file(path: Path) -> str:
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
