"""A study whose training is a toy that waits, or misbehaves, on request."""

import errno
import os
import signal
import threading
import time
from dataclasses import replace
from pathlib import Path

from dfa_experiments import Settings, Study
from dfa_experiments._api.work import Work


class OutOfMemoryError(RuntimeError):
    pass


def note(event, shape):
    with Path("events.txt").open("a") as events:
        events.write(f"{event} {shape} {os.getpid()}\n")


def count(event):
    return Path("events.txt").read_text().split().count(event)


def until(condition):
    """As a training that waits for its device does, it lets other threads have their turn."""
    from seq_models._ops.streams import aside

    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        aside(lambda: time.sleep(0.02))


class Number(Work[int]):
    kind: str = "number"
    number: int
    act: str
    room: int
    seed: int

    def shape(self):
        return self.number, self.act

    def describe(self):
        return f"the number {self.number}"

    def check(self, device):
        pass

    def fill(self, device):
        return self.room

    def stored(self):
        if self.act == "fill-disk":
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().stored()

    @classmethod
    def perform(cls, pieces, device, monitor):
        note("training", pieces[0][0].number)
        for work, folder in pieces:
            work._misbehave()
            (folder / "number").write_text(str(work.number))
            note("trained", work.number)
            monitor.finished(folder, "it diverged" if work.act == "diverge" else None)
        return [None] * len(pieces)

    def open(self, folder, device):
        return int((folder / "number").read_text())

    def _misbehave(self):
        from seq_models import Stopwatch

        match self.act:
            case "wait" if self.seed:
                note("waiting", self.number)
                until(Path("go").exists)
            case "crowded" if threading.current_thread() is not threading.main_thread():
                raise OutOfMemoryError
            case "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            case "exit":
                raise SystemExit(3)
            case "raise":
                raise RuntimeError("broken")
            case "lose-device":
                raise RuntimeError("CUDA error: an illegal memory access was encountered")
            case "step":
                with Stopwatch.phase("steps"):
                    time.sleep(0.05)


class Staged(Settings):
    shape: int = 1
    act: str = "fine"
    fill: int = 8
    power: int = 2

    def work(self, seed):
        return Number(number=self.shape, act=self.act, room=self.fill, seed=seed)


def measure(settings, run):
    if settings.act == "hungry" and not Path("go").exists():
        note("starved", settings.shape)
        raise OutOfMemoryError
    note("measuring", settings.shape)
    if settings.act == "meet":
        until(lambda: count("measuring") > 1)
    run.record("square", run.trained(settings.work(run.seed)) ** settings.power + run.seed)
    run.record("process", os.getpid())


study = Study(
    name="staged",
    summary="Powers of trained numbers.",
    settings=Staged,
    needs=lambda settings, seed: [settings.work(seed)],
    measure=measure,
)
on_cpu = replace(study, measure_on_cpu=True)
