"""Options of a task that name files. What the files hold is part of a run's identity."""

import functools
import glob
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dfa_experiments._base.identity import identify_file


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
    path = Path(value).resolve()
    return f"{Path(value).name}@{_content(path, path.stat().st_mtime_ns, path.stat().st_size)}"


@functools.cache
def _content(path: Path, _changed: int, _size: int) -> str:
    return identify_file(path)
