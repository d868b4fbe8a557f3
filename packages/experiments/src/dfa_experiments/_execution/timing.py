"""Where the time of the training processes goes."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from dfa_experiments._base.records import Timing

if TYPE_CHECKING:
    from seq_models import Stopwatch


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


def timing_of(seconds: float, phases: Mapping[str, float], jobs: int, beside: float) -> Timing:
    """`phases` are summed over the jobs."""
    each = {phase: spent / jobs for phase, spent in phases.items()}
    each["idle"] = max(0.0, seconds - sum(each.values()))
    return Timing(seconds=seconds, phases=each, measuring_beside=beside)


def describe_timing(timing: Timing) -> str:
    ranked = sorted(timing.phases.items(), key=lambda item: -item[1])
    shares = ", ".join(f"{phase} {spent / timing.seconds:.0%}" for phase, spent in ranked)
    return f"The work took {timedelta(seconds=round(timing.seconds))}: {shares}."
