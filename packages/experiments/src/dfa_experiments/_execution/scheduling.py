"""Taking groups through their two stages, training and measuring, in worker processes.

A job trains. With measuring processes beside it, it does nothing else, and its device never waits
for a measurement. Without any, it measures its runs itself before it takes another group.
"""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from multiprocessing.connection import wait

from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.records import Result, Timing
from dfa_experiments._execution.local import Slots
from dfa_experiments._execution.messages import (
    Assignment,
    DeviceFailed,
    DiskFailed,
    Done,
    Trained,
    disk_message,
    fail,
)
from dfa_experiments._execution.workers import Worker
from dfa_experiments._planning.groups import Group
from dfa_experiments._planning.plan import PlannedRun
from dfa_experiments._storage.folder import Folder


def run_in_workers(
    groups: Mapping[int, Group], folder: Folder, slots: Slots, tick: Callable[[], None]
) -> Timing:
    """Raises ExperimentError when the disk is full."""
    start, schedule = time.monotonic(), _Schedule(groups, folder, slots)
    try:
        while busy := schedule.hand_out():
            ready = wait([worker.pipe for worker in busy], timeout=0.25)
            for worker in (worker for worker in busy if worker.pipe in ready):
                schedule.hear(worker)
            if schedule.hand_out():
                tick()
    finally:
        for worker in schedule.workers:
            worker.kill()
    seconds = time.monotonic() - start
    phases = {phase: spent / len(slots.devices) for phase, spent in schedule.seconds.items()}
    phases["idle"] = max(0.0, seconds - sum(phases.values()))
    return Timing(seconds=seconds, phases=phases, measuring_beside=schedule.seconds_beside)


class _Schedule:
    def __init__(self, groups: Mapping[int, Group], folder: Folder, slots: Slots) -> None:
        self._folder, self._streams = folder, slots.streams
        devices = enumerate([*slots.devices, *slots.measurers])
        self.workers = [Worker(folder, device, slots.threads, number) for number, device in devices]
        self._jobs = self.workers[: len(slots.devices)]
        self._measurers = self.workers[len(slots.devices) :]
        self.seconds = defaultdict[str, float](float)
        self.seconds_beside = 0.0
        self._unbegun, self._trained, self._put_off = (deque[Assignment]() for _ in range(3))
        for index, group in groups.items():
            if group.models:
                share = group.share if slots.streams > 1 else None
                self._unbegun.append(Assignment(index, group, "training", share))
            else:
                queue = self._trained if self._measurers else self._unbegun
                queue.append(Assignment(index, group, "measuring"))
        # Now, so that the imports overlap the training and a later edit of the study does no harm.
        if self._unbegun:
            first = Assignment(self._unbegun[0].index, self._unbegun[0].group, "loading")
            for worker in self._measurers[: sum(len(group.runs) for group in groups.values())]:
                worker.own.append(first.of(first.group.runs[:1]))

    def hand_out(self) -> list[Worker]:
        """Returns the workers that are at work."""
        # One to each in turn, so that no GPU gets a second group while another has none.
        while sum(self._give(job, self._unbegun) for job in self._jobs):
            pass
        if self._measurers and not self._is_training():
            for job in self._jobs:
                job.kill()  # Its device's memory may be needed.
            self._trained += self._put_off
            self._put_off.clear()
        for measurer in self._measurers:
            self._give(measurer, self._trained)
        return [worker for worker in self.workers if worker.at_work]

    def hear(self, worker: Worker) -> None:
        match worker.receive():
            case Trained() as trained:
                self._hand_on(worker, trained)
            case Done(index, failure, seconds):
                assignment = worker.at_work.pop(index)
                if failure and assignment.stage != "loading":
                    fail(assignment.group.runs, self._folder, failure)
                for phase, spent in seconds.items():
                    if worker in self._jobs:
                        self.seconds[phase] += spent
                    else:
                        self.seconds_beside += spent
            case DiskFailed(error):
                raise ExperimentError(disk_message(self._folder, error))
            case DeviceFailed(_) if worker in self._measurers and self._is_training():
                self._put_off += (lost for lost in worker.kill() if lost.stage != "loading")
            case DeviceFailed(failure) | (Result() as failure):
                self._narrow_down(worker, failure)

    def _is_training(self) -> bool:
        return bool(self._unbegun) or any(job.at_work or job.own for job in self._jobs)

    def _give(self, worker: Worker, common: deque[Assignment]) -> bool:
        queue = worker.own or common
        if given := bool(queue) and worker.has_room(queue[0], self._streams):
            worker.start(queue.popleft())
        return given

    def _hand_on(self, job: Worker, trained: Trained) -> None:
        training = job.at_work[trained.index]
        group = training.group
        job.at_work[trained.index] = training.of(
            [run for run in group.runs if run.entry.id not in trained.needs]
        )
        runs = [run for run in group.runs if run.entry.id in trained.needs]
        measuring = Assignment(trained.index, group, "measuring", hardware=trained.hardware)
        queue = self._trained if self._measurers else job.own
        if self._measurers and group.measure_on_cpu:
            by_models = defaultdict[tuple[str, ...], list[PlannedRun]](list)
            for run in runs:
                by_models[trained.needs[run.entry.id]].append(run)
            queue.extend(map(measuring.of, by_models.values()))
            return
        for place, queued in enumerate(queue):
            if (queued.index, queued.stage) == (trained.index, "measuring"):
                queue[place] = queued.of([*queued.group.runs, *runs])
                return
        queue.append(measuring.of(runs))

    def _narrow_down(self, worker: Worker, failure: Result) -> None:
        """After a crash, each group is tried without the others, and then each run by itself.

        They stay with this worker, because runs may share a model.
        """
        lost = [assignment for assignment in worker.kill() if assignment.stage != "loading"]
        for assignment in lost:
            runs = assignment.group.runs
            left = [run for run in runs if not self._folder.has_result(run.entry.id)]
            alone = replace(assignment, share=None)
            if assignment.share is not None:
                worker.own.extend([alone.of(left)] if left else [])
            elif len(runs) > 1:
                worker.own.extend(alone.of([run]) for run in left)
            else:
                fail(left, self._folder, failure)
