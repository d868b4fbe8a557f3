"""Writing checkpoints, if need be in the background, so that a GPU does not wait for the disk."""

from collections.abc import Callable, Hashable, Iterable
from concurrent import futures
from threading import Lock
from typing import Self

from seq_models._base.stopwatch import Stopwatch
from seq_models._ops import streams


class Writer:
    """Makes the writes in order. In the background, a run's latest replaces one that still waits.

    A write's error is raised by a later call. Leaving the `with` block waits for all writes.
    """

    def __init__(self, *, background: bool) -> None:
        self._thread = futures.ThreadPoolExecutor(1) if background else None
        self._waiting: dict[Hashable, Callable[[], None]] = {}
        self._lock = Lock()
        self._jobs: list[tuple[Hashable, futures.Future[None]]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self._thread is not None:
            streams.aside(self._thread.shutdown)
            if kind is None:
                self._forget_done()

    def submit(self, run: Hashable, write: Callable[[], None]) -> None:
        """`write` must not touch the device, nor read anything that training goes on to change."""
        if self._thread is None:
            write()
            return
        self._forget_done()
        with self._lock:
            if run not in self._waiting:
                self._jobs.append((run, self._thread.submit(self._write, run)))
            self._waiting[run] = write

    def wait(self, runs: Iterable[Hashable]) -> None:
        """Until these runs' latest writes are on disk."""
        wanted = set(runs)
        if jobs := [job for run, job in self._jobs if run in wanted]:
            streams.aside(lambda: futures.wait(jobs))
        self._forget_done()

    def _write(self, run: Hashable) -> None:
        with self._lock:
            write = self._waiting.pop(run)
        with Stopwatch.phase("storing"):
            write()

    def _forget_done(self) -> None:
        while self._jobs and self._jobs[0][1].done():
            self._jobs.pop(0)[1].result()
