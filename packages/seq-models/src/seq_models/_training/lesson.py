"""A stage as the loop takes it: which rows a run sees at each step, its validation and budget."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from seq_models._base.data import Samples, SequenceData, samples_of
from seq_models._base.errors import ModelError
from seq_models._base.names import Names, widest
from seq_models._files.migrations import without_later_defaults
from seq_models._training.curriculum import Stage


class Sampler:
    """Every row once in an epoch. `fresh` gives the data of the epochs after the first."""

    def __init__(
        self,
        first: Samples,
        stage: int,
        batch_size: int,
        fresh: Callable[[int], Samples] | None = None,
    ) -> None:
        self._first, self._stage, self._fresh = first, stage, fresh
        self._latest = 0, first
        self._digests: dict[int, str] = {}
        self.longest = int(first.needed.max())
        self.batch_size = min(int(batch_size), len(first))
        self.steps_per_epoch = math.ceil(len(first) / self.batch_size)

    def data(self, epoch: int) -> Samples:
        """The same object for as long as the data stays the same."""
        if self._fresh is None or epoch == 0:
            return self._first
        if self._latest[0] != epoch:
            data = self._fresh(epoch)
            if len(data) != len(self._first):
                raise ModelError(
                    f"{data.name} has {len(data)} rows, and the first epoch had "
                    f"{len(self._first)}. Every epoch must have as many."
                )
            self._latest, self._digests[epoch] = (epoch, data), data.digest()
        return self._latest[1]

    def digest(self, steps: int) -> str:
        """A hash of the fresh data of so many steps. Epochs that were never drawn are drawn now."""
        epochs = range(1, math.ceil(steps / self.steps_per_epoch)) if self._fresh else ()
        digests = [self._digests.get(epoch) or self.data(epoch).digest() for epoch in epochs]
        return hashlib.sha256("".join(digests).encode()).hexdigest()

    def draw(self, seed: int, epoch: int) -> NDArray[np.int64]:
        """A run's epoch, [2, steps, B]: its rows (-1 pads a short batch) and dropout keys."""
        generator = np.random.default_rng([self._stage, epoch, seed])
        plan = np.full((2, self.steps_per_epoch * self.batch_size), -1, np.int64)
        plan[0, : len(self._first)] = generator.permutation(len(self._first))
        plan[1] = generator.integers(2**31, size=plan.shape[1])
        return plan.reshape(2, -1, self.batch_size)


@dataclass(frozen=True)
class Lesson:
    index: int
    sampler: Sampler
    validation: Samples
    total_steps: int
    interval: int  # the steps between validations
    threshold: float | None

    @property
    def steps_per_epoch(self) -> int:
        return self.sampler.steps_per_epoch

    @property
    def validations(self) -> int:
        return math.ceil(self.total_steps / self.interval)

    def span(self, done: int) -> int:
        """The steps up to the next validation or the end of the epoch, whichever comes first."""
        lengths = self.interval, self.steps_per_epoch
        return min(self.total_steps - done, *(length - done % length for length in lengths))

    def validates_at(self, done: int) -> bool:
        return done % self.interval == 0 or done == self.total_steps

    def validation_steps(self, count: int) -> NDArray[np.int64]:
        return np.minimum(self.interval * np.arange(1, count + 1), self.total_steps)


@dataclass(frozen=True)
class Curriculum:
    """Checked stages, with their data in one numbering."""

    lessons: list[Lesson]
    names: Names
    identity: dict[str, Any]  # all of it that decides a result, as JSON

    @classmethod
    def of(cls, stages: Sequence[Stage], batch_size: int) -> "Curriculum":
        data = [
            (_epoch(stage, index, 0), _scorable(stage.validation, f"stages[{index}].validation"))
            for index, stage in enumerate(stages)
        ]
        names = widest([samples.names for pair in data for samples in pair])
        lessons = []
        identity: dict[str, Any] = {}
        for index, (stage, (train, validation)) in enumerate(zip(stages, data, strict=True)):
            fresh = _later_epochs(stage, index, names) if _is_fresh(stage) else None
            sampler = Sampler(train.translated(names), index, batch_size, fresh)
            total = int(stage.max_steps or stage.max_epochs * sampler.steps_per_epoch)
            interval = int(stage.validate_every or sampler.steps_per_epoch)
            threshold = None if stage.threshold is None else float(stage.threshold)
            held_out = validation.translated(names)
            lessons.append(Lesson(index, sampler, held_out, total, interval, threshold))
            own = {
                "train data": train.digest() + ("" if fresh is None else f"+{fresh(1).digest()}"),
                "validation data": validation.digest(),
                "max_epochs": None if stage.max_steps else int(stage.max_epochs),
                "threshold": threshold,
                "batch_size": sampler.batch_size,
                "max_steps": stage.max_steps and total,
                "validate_every": stage.validate_every and interval,
            }
            identity |= {f"stages[{index}] {k}": v for k, v in without_later_defaults(own).items()}
        return cls(lessons, names, identity)


def _is_fresh(stage: Stage) -> bool:
    return callable(stage.train) and not hasattr(stage.train, "tokens")


def _later_epochs(stage: Stage, index: int, names: Names) -> Callable[[int], Samples]:
    return lambda epoch: _epoch(stage, index, epoch).translated(names)


def _epoch(stage: Stage, index: int, epoch: int) -> Samples:
    if not _is_fresh(stage):
        return _scorable(cast(SequenceData, stage.train), f"stages[{index}].train")
    data = cast(Callable[[int], SequenceData], stage.train)(epoch)
    return _scorable(data, f"stages[{index}].train({epoch})")


def _scorable(data: SequenceData, name: str) -> Samples:
    samples = samples_of(data, name)
    if samples.targets.max() < 0:
        raise ModelError(f"{name}: every target is -1, so nothing can be scored.")
    return samples
