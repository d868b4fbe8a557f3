"""Training the models that a group lacks, and handing on each run as soon as it has its models."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any

from dfa_experiments._api.work import Monitor, Work
from dfa_experiments._base.records import Result, WorkRecord
from dfa_experiments._execution.failures import failure_of
from dfa_experiments._execution.messages import Assignment, Trained
from dfa_experiments._execution.pending import pending_runs
from dfa_experiments._execution.status import StatusWriter
from dfa_experiments._storage import cache
from dfa_experiments._storage.checksums import RECORD, of_model
from dfa_experiments._storage.folder import Folder
from dfa_experiments._storage.provenance import hardware


class Training:
    """The course of one assignment. A run whose training fails gets that as its result.

    Hashing, recording and caching a finished model are left to a second thread, the clerk, so that
    the device does not wait for the disk.
    """

    def __init__(
        self, assignment: Assignment, folder: Folder, device: str, send: Callable[[Trained], None]
    ) -> None:
        self._assignment, self._folder, self._device, self._send = assignment, folder, device, send
        with self._turn():
            self._waiting = pending_runs(assignment.group, folder)
            self._hardware = hardware(device)
        self._works = {key: work for run in self._waiting for key, work in run.works.items()}
        self._clerk = ThreadPoolExecutor(1)
        self._filed: dict[str, Future[None]] = {}
        self._settled: dict[str, Result | None] = {}  # each model's failure; the clerk's alone

    def run(self, status: StatusWriter) -> None:
        logs = self._folder.tensorboard if self._assignment.group.tensorboard else None
        monitor = Monitor(status, logs, self._finished)
        missing = defaultdict[Hashable, list[Work[Any]]](list)
        with self._clerk:
            for key, work in self._works.items():
                place = self._folder.models / key
                if not (place / RECORD).is_file():
                    if not cache.fetch(work.content, self._device, place):
                        missing[work.shape()].append(work)
                        continue
                    status(f"{work.describe()}: taken from the cache", 1, 1)
                self._file(key, partial(self._stored_failure, key))
            for together in missing.values():
                self._perform(together, monitor)
        for filed in self._filed.values():
            filed.result()
        self._hand_on()

    def _turn(self) -> AbstractContextManager[object]:
        """Threads that share a device take turns at all that is global, such as the generators."""
        if self._assignment.share is None:
            return nullcontext()
        from seq_models import own_stream

        return own_stream(self._device)

    def _perform(self, works: list[Work[Any]], monitor: Monitor) -> None:
        """An error that is raised is not stored with the model, so a later command tries again."""
        pieces = [(work, self._folder.models / work.key) for work in works]
        for _, place in pieces:
            place.mkdir(parents=True, exist_ok=True)
        try:
            with self._turn():
                reasons = type(works[0]).perform(pieces, self._device, monitor)
        except Exception as error:
            failure = failure_of(error, self._folder)
            for work in (work for work in works if work.key not in self._filed):
                if len(works) == 1:
                    self._file(work.key, lambda: failure)
                else:
                    self._perform([work], monitor)
            return
        for (_, place), reason in zip(pieces, reasons, strict=True):
            self._finished(place, reason)

    def _finished(self, place: Path, reason: str | None) -> None:
        for filed in [filed for filed in self._filed.values() if filed.done()]:
            filed.result()  # A full disk ends the training now.
        if place.name not in self._filed:
            self._file(place.name, partial(self._record, place, reason))

    def _file(self, key: str, failure: Callable[[], Result | None]) -> None:
        def settle() -> None:
            self._settled[key] = failure()
            # Models that end together are handed on together, to be tested in one pass.
            if len(self._settled) >= len(self._filed):
                self._hand_on()

        self._filed[key] = self._clerk.submit(copy_context().run, settle)

    def _record(self, place: Path, reason: str | None) -> Result | None:
        work, content = self._works[place.name].stored(), self._assignment.group.models[place.name]
        record = WorkRecord(work=work, content=content, failure=reason, files=of_model(place))
        record.write(place / RECORD)
        if reason is None:
            cache.publish(content, self._device, place)
        return self._stored_failure(place.name)

    def _stored_failure(self, key: str) -> Result | None:
        reason = WorkRecord.read(self._folder.models / key / RECORD).failure
        return Result(error=f"Training failed: {reason}", models=[key]) if reason else None

    def _hand_on(self) -> None:
        needs, waiting = {}, []
        for run in self._waiting:
            if not run.works.keys() <= self._settled.keys():
                waiting.append(run)
            elif failure := next(filter(None, map(self._settled.get, run.works)), None):
                failure.hardware = self._hardware
                self._folder.write_result(run.entry.id, failure)
            else:
                needs[run.entry.id] = tuple(run.works)
        self._waiting = waiting
        if needs:
            self._send(Trained(self._assignment.index, needs, self._hardware))
