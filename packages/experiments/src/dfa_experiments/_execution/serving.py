"""Inside a worker process: doing assignments, those that share the device each in a thread."""

import importlib
import multiprocessing
import os
import signal
import threading
import time
import traceback
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from dfa_experiments._base.contents import known_as
from dfa_experiments._base.errors import ExperimentWarning, is_disk_failure
from dfa_experiments._execution.messages import (
    Assignment,
    DeviceFailed,
    DiskFailed,
    Done,
    Message,
    as_result,
    is_device_failure,
)
from dfa_experiments._execution.progress import StatusWriter
from dfa_experiments._execution.stages import Training, measure_runs, pending_runs
from dfa_experiments._storage.folder import Folder

if TYPE_CHECKING:
    from seq_models import Stopwatch

_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGUSR2") if hasattr(signal, n)]
_HAS_MASKS = hasattr(signal, "pthread_sigmask")


def serve(pipe: Connection, folder: Folder, device: str, number: int) -> None:
    disregard_signals()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    warnings.simplefilter("ignore", ExperimentWarning)  # Planning has given them already.
    server = _Server(pipe, folder, device, number)
    while True:
        try:
            assignment: Assignment = pipe.recv()
        except EOFError:
            return
        if assignment.share is None:
            server.attempt(assignment)
        else:
            # Here, because threads that import one package at once can deadlock.
            importlib.import_module("seq_models")
            threading.Thread(target=server.attempt_or_exit, args=(assignment,), daemon=True).start()


class _Server:
    def __init__(self, pipe: Connection, folder: Folder, device: str, number: int) -> None:
        self._pipe, self._folder, self._device, self._number = pipe, folder, device, number
        self._sending, self._clock = threading.Lock(), Clock()

    def attempt(self, assignment: Assignment) -> None:
        status, failure = StatusWriter(self._folder, assignment.index, self._number), None
        try:
            with known_as(assignment.group.known):
                self._do(assignment, status)
        except Exception as error:
            if is_disk_failure(error, self._folder.path):
                self._send(DiskFailed(str(error)))
                return
            failure = as_result(error)
            if is_device_failure(error):
                self._send(DeviceFailed(failure))
                return
        status.close()
        self._send(Done(assignment.index, failure, self._clock.take()))

    def attempt_or_exit(self, assignment: Assignment) -> None:
        """The parent would wait for ever on a thread that ended with no word."""
        try:
            self.attempt(assignment)
        except SystemExit as leaving:
            os._exit(leaving.code if isinstance(leaving.code, int) else 1)
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    def _do(self, assignment: Assignment, status: StatusWriter) -> None:
        if assignment.stage == "loading":
            importlib.import_module("seq_models")
            pending_runs(assignment.group, self._folder)
            return
        if assignment.stage == "measuring":
            with self._clock.measuring():
                measure_runs(assignment, self._folder, self._device, status)
            return
        status("starting", 0, 0)
        with self._clock.training():
            Training(assignment, self._folder, self._device, self._send).run(status)

    def _send(self, message: Message) -> None:
        with self._sending:
            self._pipe.send(message)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


class Clock:
    """A worker's seconds by phase. Each moment counts once, however many threads train."""

    def __init__(self) -> None:
        self._lock, self._threads, self._open = threading.Lock(), 0, ExitStack()
        self._watch: Stopwatch | None = None
        self._taken: dict[str, float] = {}
        self._untaken = defaultdict[str, float](float)

    @contextmanager
    def training(self) -> Iterator[None]:
        from seq_models import Stopwatch

        with self._lock:
            if not self._threads:
                self._watch, self._taken = self._open.enter_context(Stopwatch()), {}
            self._threads += 1
        try:
            yield
        finally:
            with self._lock:
                self._threads -= 1
                if not self._threads:
                    self._open.close()
                self._read()

    @contextmanager
    def measuring(self) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        finally:
            self._untaken["measuring"] += time.monotonic() - start

    def take(self) -> dict[str, float]:
        """The seconds of each phase, from the last call to the end of the latest block."""
        with self._lock:
            seconds, self._untaken = dict(self._untaken), defaultdict(float)
        return seconds

    def _read(self) -> None:
        assert self._watch is not None
        now = dict(self._watch.seconds)
        for phase, seconds in now.items():
            self._untaken[phase] += seconds - self._taken.get(phase, 0.0)
        self._taken = now


@contextmanager
def signals_held() -> Iterator[None]:
    """A process that starts in the block gets no signal before it calls `disregard_signals`."""
    if not _HAS_MASKS:
        yield
        return
    resource_tracker.ensure_running()  # Its own start would let the signals through again.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def disregard_signals() -> None:
    """The parent decides what a signal means.

    A handler, unlike SIG_IGN or a mask, is not inherited by the programs that a study starts.
    """
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)
    if _HAS_MASKS:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
