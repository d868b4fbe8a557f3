"""Progress: bars with the time left on a terminal, plain lines in a log.

Workers report it through small files, which also reach across a cluster.
"""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn
from rich.progress import TimeRemainingColumn as TimeLeft
from rich.table import Column

from dfa_experiments._base.printing import escaped
from dfa_experiments._planning.groups import Group
from dfa_experiments._storage.folder import Folder

_SECONDS_BETWEEN_WRITES = 0.25
_MOST_BARS = 12


class Lane(NamedTuple):
    """Several workers can be at work on one group."""

    group: int
    worker: str


class Status(NamedTuple):
    label: str
    done: int
    total: int
    loss: float | None = None


class StatusWriter:
    """A progress callback. Status is a courtesy, so its errors are dropped."""

    def __init__(self, folder: Folder, group: int, worker: int) -> None:
        self._path = folder.status / f"{group}-{worker}.json"
        self._label = ""
        self._written = 0.0

    def __call__(self, label: str, done: int, total: int, loss: float | None = None) -> None:
        now = time.monotonic()
        if label == self._label and now - self._written < _SECONDS_BETWEEN_WRITES:
            return
        self._label, self._written = label, now
        with suppress(OSError):
            self._path.write_text(json.dumps([str(label), int(done), int(total), loss]))

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def read_statuses(folder: Folder) -> dict[Lane, Status | None]:
    """None for a file caught in the middle of a write."""
    found = {path.stem.partition("-"): _read(path) for path in folder.status.glob("[0-9]*.json")}
    return {Lane(int(group), worker): status for (group, _, worker), status in found.items()}


def _read(path: Path) -> Status | None:
    try:
        return Status(*json.loads(path.read_text()))
    except (OSError, ValueError):
        return None


@dataclass
class _Task:
    label: str
    bar: TaskID
    logged: float
    tenths: int = 0


class Display:
    """Call it often: it reads the folder and shows what has changed."""

    def __init__(self, bars: Progress, folder: Folder, groups: Mapping[int, Group]) -> None:
        self._bars, self._folder = bars, folder
        self._open = {i: [run.entry for run in group.runs] for i, group in groups.items()}
        self._total = sum(map(len, self._open.values()))
        self._done = 0
        self._overall = bars.add_task(f"0 of {self._total} runs", total=self._total)
        self._tasks: dict[Lane, _Task] = {}
        self._start = self._swept = time.monotonic()

    def __call__(self, everything: bool = False) -> None:
        statuses = read_statuses(self._folder)
        # A group can come and go between two looks, so now and then all are looked at.
        if everything or time.monotonic() - self._swept > 2 + self._total / 100:
            self._swept, watched = time.monotonic(), set(self._open)
        else:
            watched = {lane.group for lane in (*statuses, *self._tasks)} & self._open.keys()
        for index in sorted(watched):
            self._count_results(index)
        for lane in self._tasks.keys() - statuses.keys():
            self._bars.remove_task(self._tasks.pop(lane).bar)
        for lane, status in statuses.items():
            if status is not None:
                self._show(lane, status)

    def _count_results(self, index: int) -> None:
        for entry in list(self._open[index]):
            if (result := self._folder.result(entry.id)) is not None:
                self._open[index].remove(entry)
                self._done += 1
                count = f"{self._done} of {self._total} runs"
                self._bars.update(self._overall, completed=self._done, description=count)
                if result.error is not None:
                    self.say(f"run {entry.id} failed: {result.error}")
                elif self._bars.disable:
                    self.say(f"run {entry.id} finished ({count})")

    def _show(self, lane: Lane, status: Status) -> None:
        now, task = time.monotonic(), self._tasks.get(lane)
        fresh = task is None or task.label != status.label
        if task is None:
            bar = self._bars.add_task("", total=None, visible=len(self._tasks) < _MOST_BARS)
            task = self._tasks[lane] = _Task(status.label, bar, now)
        elif fresh:
            self._bars.reset(task.bar, completed=status.done)
        task.label = status.label
        loss = "" if status.loss is None else f", loss {status.loss:.3g}"
        self._bars.update(
            task.bar,
            description=escaped(status.label + loss),
            completed=status.done,
            total=status.total or None,
        )
        tenths, quiet = 10 * status.done // max(1, status.total), now - task.logged
        if self._bars.disable and (fresh or quiet > 300 or (quiet > 3 and tenths != task.tenths)):
            task.logged, task.tenths = now, tenths
            steps = f" {status.done}/{status.total}" if status.total > 1 else ""
            self.say(f"group {lane.group + 1}: {status.label}{steps}{loss}")

    def say(self, text: str) -> None:
        elapsed = timedelta(seconds=round(time.monotonic() - self._start))
        self._bars.console.print(f"[{elapsed}] {text}", soft_wrap=True)


@contextmanager
def show_progress(
    console: Console, folder: Folder, groups: Mapping[int, Group]
) -> Iterator[Display]:
    label = Column(no_wrap=True, overflow="ellipsis", ratio=2)
    bars = Progress(
        TextColumn("{task.description}", markup=False, table_column=label),
        BarColumn(bar_width=None, table_column=Column(ratio=1)),
        TaskProgressColumn(),
        TimeLeft(),
        TextColumn("left"),
        console=console,
        disable=not console.is_terminal,
        transient=True,
        expand=True,
        refresh_per_second=4,
        speed_estimate_period=7 * 24 * 3600,
    )
    with bars:
        display = Display(bars, folder, groups)
        yield display
        display(everything=True)
