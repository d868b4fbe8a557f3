"""The record of which backend ran each operator."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Shared by all threads, because a training's operators may run on worker threads.
_records: dict[int, dict[str, str]] = {}
_lock = threading.Lock()


@contextmanager
def record_backends() -> Iterator[dict[str, str]]:
    """Collect operator -> backend within the block. Several backends read `cudnn+triton`."""
    used: dict[str, str] = {}
    with _lock:
        _records[id(used)] = used
    try:
        yield used
    finally:
        with _lock:
            del _records[id(used)]


def note_backend(operator: str, name: str) -> None:
    """Tell every open record that this backend ran."""
    with _lock:
        for used in _records.values():
            names = f"{used.get(operator, name)}+{name}".split("+")
            used[operator] = "+".join(sorted(set(names)))
