"""The two stages of a group: training the models that it lacks, and measuring its runs."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dfa_experiments._api.cohort import Cohort
from dfa_experiments._api.run import Run
from dfa_experiments._api.work import Monitor, Progress, Work
from dfa_experiments._base.contents import confirm_files
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.records import Result, WorkRecord
from dfa_experiments._execution.messages import Assignment, Trained, failure_of
from dfa_experiments._execution.progress import StatusWriter
from dfa_experiments._planning.groups import Group
from dfa_experiments._planning.plan import make_entry
from dfa_experiments._planning.resolve import resolve
from dfa_experiments._planning.studies import find_study
from dfa_experiments._storage import cache
from dfa_experiments._storage.checksums import RECORD, of_model
from dfa_experiments._storage.config import RunEntry, hardware
from dfa_experiments._storage.folder import Folder
from dfa_experiments._storage.migrations import definition_in_use


@dataclass(frozen=True)
class PendingRun:
    entry: RunEntry
    settings: Any
    works: dict[str, Work[Any]]
    """By their keys."""


def pending_runs(group: Group, folder: Folder) -> list[PendingRun]:
    confirm_files()
    study, pending = find_study(group.study), []
    for run in (run for run in group.runs if not folder.is_finished(run.entry.id)):
        settings = resolve(study.settings, run.values)
        now = make_entry(group.study, settings, run.entry.seed, run.entry.preset)
        if (
            now.source != run.entry.source
            or run.entry.settings | now.settings != run.entry.settings
        ):
            raise ExperimentError(
                "A file of the task, model or study was edited after the command started. "
                "Run it again."
            )
        works = {work.key: work for work in study.needs(settings, run.entry.seed)}
        pending.append(PendingRun(run.entry, settings, works))
    return pending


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


def measure_runs(assignment: Assignment, folder: Folder, device: str, progress: Progress) -> None:
    """A run's error is stored as its result."""
    study, runs = find_study(assignment.group.study), pending_runs(assignment.group, folder)
    device = "cpu" if study.measure_on_cpu else device
    machine = assignment.hardware or hardware(device)
    cohort = Cohort([run.works for run in runs], folder.models, device)
    for done, run in enumerate(runs):
        progress("measuring", done, len(runs))
        place = folder.run(run.entry.id)
        place.mkdir(parents=True, exist_ok=True)
        models = {key: folder.models / key for key in run.works}
        handle = Run(run.entry.seed, device, place, models, progress)
        try:
            with cohort.next_run():
                study.measure(run.settings, handle)
            result = handle._result
        except Exception as error:
            result = failure_of(error, folder)
        result.hardware, result.fidelity_definition = machine, definition_in_use()
        folder.write_result(run.entry.id, result)
