"""The record of which backend ran each operator."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

# Shared by all threads, because a training's operators may run on worker threads.
_records: dict[int, tuple[int, dict[str, str]]] = {}  # each with the thread that opened it
_away: set[int] = set()
_lock = threading.Lock()


@contextmanager
def record_backends() -> Iterator[dict[str, str]]:
    """Collect operator -> backend within the block. Several backends read `cudnn+triton`."""
    used: dict[str, str] = {}
    with _lock:
        _records[id(used)] = threading.get_ident(), used
    try:
        yield used
    finally:
        with _lock:
            del _records[id(used)]


@contextmanager
def not_recording() -> Iterator[None]:
    """This thread's records hear nothing in the block, where other threads have the turn."""
    try:
        _away.add(threading.get_ident())
        yield
    finally:
        _away.discard(threading.get_ident())


def note_backend(operator: str, name: str) -> None:
    """Tell every open record that this backend ran."""
    with _lock:
        for thread, used in _records.values():
            if thread not in _away:
                merge_backends(used, {operator: name})


def merge_backends(record: dict[str, str], used: Mapping[str, str]) -> None:
    """Add one record to another."""
    for operator, names in used.items():
        known = f"{record.get(operator, names)}+{names}".split("+")
        record[operator] = "+".join(sorted(set(known)))
