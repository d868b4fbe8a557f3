"""Where the wall time of a process goes, with each moment counted once."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

OTHER = "other"
# When threads are in different phases, the moment goes to the first of these.
_PHASES = ("steps", "validation", "compiling", "data", "storing")

_lock = threading.Lock()
_phase_of_thread: dict[int, str] = {}
_running: list["Stopwatch"] = []


class Stopwatch:
    """Splits the wall time of a `with` block by what the process was doing, in any thread.

    The trainer marks the phases "steps", "validation", "compiling" (with checking kernels and
    capturing graphs), "data" and "storing". A phase lasts until the GPU has finished its work.
    When threads are in different phases, the moment counts for the earliest in that list, then for
    a phase of your own, and else for "other".
    """

    def __init__(self) -> None:
        self._seconds = dict.fromkeys((*_PHASES, OTHER), 0.0)
        self._since = 0.0

    def __enter__(self) -> Self:
        with _lock:
            self._since = time.perf_counter()
            _running.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        with _lock:
            _book()
            _running.remove(self)

    @property
    def seconds(self) -> dict[str, float]:
        """The seconds of each phase so far. They add up to the wall time."""
        with _lock:
            _book()
            return dict(self._seconds)

    @staticmethod
    @contextmanager
    def phase(name: str) -> Iterator[None]:
        """Mark this thread's work in the block, for every running stopwatch. The innermost wins."""
        outer = _switch(name)
        try:
            yield
        finally:
            _switch(outer)


def _switch(name: str) -> str:
    """Set this thread's phase, and return the one before."""
    with _lock:
        _book()
        before = _phase_of_thread.pop(threading.get_ident(), OTHER)
        if name != OTHER:
            _phase_of_thread[threading.get_ident()] = name
        return before


def _book() -> None:
    now, active = time.perf_counter(), list(_phase_of_thread.values())
    name = next((phase for phase in _PHASES if phase in active), min(active, default=OTHER))
    for watch in _running:
        watch._seconds[name] = watch._seconds.get(name, 0.0) + now - watch._since
        watch._since = now
