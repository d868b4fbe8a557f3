"""A worker process as the scheduler sees it. A crash takes only what that process was doing."""

import multiprocessing
import os
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from types import ModuleType

from dfa_experiments._base.records import Result
from dfa_experiments._execution.messages import Assignment, Message, cause_of_death
from dfa_experiments._execution.progress import StatusWriter
from dfa_experiments._execution.serving import serve, signals_held
from dfa_experiments._storage.folder import Folder

_THREAD_VARIABLES = tuple(f"{name}_NUM_THREADS" for name in ("OMP", "MKL", "OPENBLAS", "NUMBA"))


class Worker:
    """Its process starts with its first assignment, and again after a crash.

    Attributes:
        at_work: By group, what it is doing, less the runs that it has handed on.
        own: What it must do next, and no other worker may.
    """

    def __init__(self, folder: Folder, device: str, threads: int, number: int) -> None:
        self._folder, self._device, self._threads, self._number = folder, device, threads, number
        self._process: multiprocessing.process.BaseProcess | None = None
        self.pipe: Connection
        self.at_work: dict[int, Assignment] = {}
        self.own = deque[Assignment]()

    def has_room(self, assignment: Assignment, streams: int) -> bool:
        """Two always fit, so that the device has one's steps while the host works for the other."""
        shares = [other.share for other in (*self.at_work.values(), assignment)]
        if len(shares) == 1:
            return True
        if None in shares or len(shares) > streams:
            return False
        return len(shares) == 2 or sum(filter(None, shares)) <= 1

    def start(self, assignment: Assignment) -> None:
        if self._process is None or not (self.at_work or self._process.is_alive()):
            context = multiprocessing.get_context("spawn")
            self.pipe, theirs = context.Pipe()
            arguments = theirs, self._folder, self._device, self._number
            process = context.Process(target=serve, args=arguments)
            with _child_environment(self._threads), _without_main(), signals_held():
                process.start()
                self._process = process
            theirs.close()
        self.at_work[assignment.index] = assignment
        with suppress(ConnectionError):  # `receive` will find it dead.
            self.pipe.send(assignment)

    def receive(self) -> Message | Result:
        """Its next message, or what it died of."""
        assert self._process is not None
        try:
            message: Message = self.pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            return cause_of_death(self._process.exitcode)
        return message

    def kill(self) -> list[Assignment]:
        """Returns what it was doing. Every write is atomic, so a worker needs no notice."""
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._process = None
        lost, self.at_work = list(self.at_work.values()), {}
        for assignment in lost:
            StatusWriter(self._folder, assignment.index, self._number).close()
        return lost


@contextmanager
def _child_environment(threads: int) -> Iterator[None]:
    """Numeric libraries size their thread pools on import, so the limit must be inherited."""
    saved = dict(os.environ)
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(saved)


@contextmanager
def _without_main() -> Iterator[None]:
    """A worker would import the caller's script, and so run one that has no guard again."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
