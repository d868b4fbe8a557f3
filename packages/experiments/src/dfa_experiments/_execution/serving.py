"""Inside a worker process: doing assignments, those that share the device each in a thread."""

import importlib
import multiprocessing
import os
import threading
import traceback
import warnings
from multiprocessing.connection import Connection

from dfa_experiments._base.contents import known_as
from dfa_experiments._base.errors import ExperimentWarning, is_disk_failure
from dfa_experiments._execution.failures import as_result, is_device_failure
from dfa_experiments._execution.measuring import measure_runs
from dfa_experiments._execution.messages import Assignment, DeviceFailed, DiskFailed, Done, Message
from dfa_experiments._execution.pending import pending_runs
from dfa_experiments._execution.signals import disregard_signals
from dfa_experiments._execution.status import StatusWriter
from dfa_experiments._execution.timing import Clock
from dfa_experiments._execution.training import Training
from dfa_experiments._storage.folder import Folder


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
