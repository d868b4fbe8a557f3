"""Groups in worker processes, so that a crash or the out-of-memory killer takes one run alone."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from types import ModuleType

from dfa_experiments._base.errors import ExperimentError, ExperimentWarning, is_disk_failure
from dfa_experiments._base.records import Result
from dfa_experiments._execution.status import StatusWriter
from dfa_experiments._execution.training import do_group, failure_of
from dfa_experiments._planning.groups import Group
from dfa_experiments._storage.folder import Folder

_THREAD_VARIABLES = tuple(f"{name}_NUM_THREADS" for name in ("OMP", "MKL", "OPENBLAS", "NUMBA"))


def run_in_workers(
    groups: Mapping[int, Group],
    folder: Folder,
    devices: Sequence[str],
    threads: int,
    tick: Callable[[], None],
) -> None:
    """One worker for each entry of `devices`. Raises ExperimentError when the disk is full."""
    waiting = deque(groups.items())
    workers = [_Worker(folder, device, threads) for device in devices]
    try:
        while waiting or any(worker.task or worker.retries for worker in workers):
            for worker in workers:
                if worker.task is None and (queue := worker.retries or waiting):
                    worker.start(*queue.popleft())
            ready = wait([worker.pipe for worker in workers if worker.task], timeout=0.25)
            for worker in workers:
                if worker.task and worker.pipe in ready:
                    worker.finish()
            tick()
    finally:
        for worker in workers:
            worker.kill()


class _Worker:
    def __init__(self, folder: Folder, device: str, threads: int) -> None:
        self._folder, self._device, self._threads = folder, device, threads
        self._process: multiprocessing.process.BaseProcess | None = None
        self.pipe: Connection
        self.task: tuple[int, Group] | None = None
        # A crashed group's runs may share a model, so they stay with one worker.
        self.retries = deque[tuple[int, Group]]()

    def start(self, index: int, group: Group) -> None:
        if self._process is None or not self._process.is_alive():
            context = multiprocessing.get_context("spawn")
            self.pipe, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, self._folder, self._device))
            with _child_environment(self._threads), _without_main():
                process.start()
            self._process = process
            theirs.close()
        self.task = index, group
        self.pipe.send(self.task)

    def finish(self) -> None:
        """After a crash, each unfinished run is to be tried on its own."""
        assert self.task and self._process
        (index, group), self.task = self.task, None
        try:
            trouble = self.pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            StatusWriter(self._folder, index).close()
            left = [run for run in group.runs if not self._folder.has_result(run.entry.id)]
            if len(group.runs) > 1:
                self.retries.extend((index, replace(group, runs=[run])) for run in left)
            else:
                fail(group, self._folder, Result(error=_cause_of_death(self._process.exitcode)))
            return
        if trouble:
            raise ExperimentError(disk_message(self._folder, trouble))

    def kill(self) -> None:
        """Every write is atomic, so a worker needs no notice."""
        if self._process is not None:
            self._process.kill()
            self._process.join()


def disk_message(folder: Folder, error: object) -> str:
    return (
        f"Cannot write to {folder.path}: {error}. Finished work is kept: "
        "make room, then run the same command again."
    )


def _serve(pipe: Connection, folder: Folder, device: str) -> None:
    # The parent decides what a signal means, and a worker never outlives it. A handler, unlike
    # SIG_IGN, is not inherited by the programs that a study starts.
    for name in ("SIGINT", "SIGTERM", "SIGUSR2"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: None)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    warnings.simplefilter("ignore", ExperimentWarning)  # Planning has given them already.
    while True:
        try:
            index, group = pipe.recv()
        except EOFError:
            return
        status = StatusWriter(folder, index)
        status("starting", 0, 0)
        trouble = _attempt(group, folder, device, status)
        status.close()
        pipe.send(trouble)


def _attempt(group: Group, folder: Folder, device: str, status: StatusWriter) -> str | None:
    """Returns the disk's error, if there was one."""
    try:
        try:
            do_group(group, folder, device, status)
        except Exception as error:
            fail(group, folder, failure_of(error, folder))
    except Exception as error:
        if not is_disk_failure(error, folder.path):
            raise
        return str(error)
    return None


def fail(group: Group, folder: Folder, failure: Result) -> None:
    for run in group.runs:
        if not folder.has_result(run.entry.id):
            folder.write_result(run.entry.id, failure)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _cause_of_death(code: int | None) -> str:
    if code is None or code >= 0:
        return f"The run's process exited with code {code}."
    hint = " The machine may have run out of memory." if code == -9 else ""
    return f"The run's process was ended by signal {-code} ({signal.strsignal(-code)}).{hint}"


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
