"""The record of which backend ran each operator."""

import threading
from collections.abc import Iterator, Mapping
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
            merge_backends(used, {operator: name})


def merge_backends(record: dict[str, str], used: Mapping[str, str]) -> None:
    """Add one record to another."""
    for operator, names in used.items():
        known = f"{record.get(operator, names)}+{names}".split("+")
        record[operator] = "+".join(sorted(set(known)))
