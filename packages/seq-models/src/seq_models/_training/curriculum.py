"""What to train: the runs and their rates, and each stage as given and as the loop takes it."""

import hashlib
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from seq_models._base.data import Samples, SequenceData, samples_of
from seq_models._base.errors import ModelError, require_choice, require_count, require_number
from seq_models._base.names import Names, widest
from seq_models._files.migrations import without_later_defaults

SCHEDULES = ("constant", "linear", "cosine", "one-cycle")

# One-cycle's share of rising steps, and its first and last rate as shares of the peak: torch's.
_RISE = 0.3
_FIRST = 1 / 25
_LAST = _FIRST / 1e4


@dataclass(frozen=True, kw_only=True)
class Run:
    """One model's training.

    Attributes:
        seed: decides the first weights, the order of the data and the dropout.
        learning_rate: AdamW's rate, or the peak of its schedule.
        weight_decay: AdamW's decay.
        clip_norm: the largest norm of the whole gradient; None for no clipping.
        checkpoint: a folder of this run's own, written after every validation. The same call goes
            on from there, and `load_model` reads the best weights from it.
        schedule: how the rate changes over each stage's whole budget. "constant" stays, and
            "linear" and "cosine" fall to 0. "one-cycle" is the rate of torch's `OneCycleLR`.
        warmup_steps: the steps over which the rate first rises from 0, in each stage. For
            "one-cycle" they replace its rising 30%.
        tensorboard: a folder of this run's own for TensorBoard logs. It needs the package
            `tensorboard`.
        decay_all: whether weight decay also reaches the parameters that a module's
            `no_weight_decay()` names, such as those of Mamba-2's gate. None means no, or what the
            run's checkpoint did.

    Raises:
        ModelError: for a value out of range.
    """

    seed: int = 0
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    clip_norm: float | None = 1.0
    checkpoint: str | os.PathLike[str] | None = None
    schedule: str = "constant"
    warmup_steps: int = 0
    tensorboard: str | os.PathLike[str] | None = None
    decay_all: bool | None = None

    def __post_init__(self) -> None:
        require_count("seed", self.seed, least=0)
        if self.seed >= 2**63:
            raise ModelError(f"seed must be below 2**63, not {self.seed}.")
        require_number("learning_rate", self.learning_rate)
        require_number("weight_decay", self.weight_decay)
        require_choice("schedule", self.schedule, SCHEDULES)
        require_count("warmup_steps", self.warmup_steps, least=0)
        if self.clip_norm is not None:
            require_number("clip_norm", self.clip_norm)
        if self.clip_norm == 0:
            raise ModelError("clip_norm=0 would erase every gradient. Use None for no clipping.")
        if self.decay_all not in (None, True, False):
            raise ModelError(f"decay_all must be True, False or None, not {self.decay_all!r}.")


@dataclass(frozen=True, eq=False)
class Stage:
    """One step of a curriculum. It starts a fresh optimizer on the last stage's best weights.

    Attributes:
        train: the data to learn from; or a function from the epoch (0, 1, ...) to fresh data,
            with as many rows each time. It must give the same data when it is asked again.
        validation: scored, teacher-forced, to pick the best weights: by accuracy, or by loss if
            its targets are distributions.
        max_epochs: the most passes over `train`.
        threshold: a validation accuracy from 0 to 1 that ends the stage early, for each run alone.
        max_steps: the most steps. If it is given, `max_epochs` does not count.
        validate_every: the steps between validations; None for one epoch. The last step is always
            followed by one.

    Raises:
        ModelError: for a value out of range.
    """

    train: SequenceData | Callable[[int], SequenceData]
    validation: SequenceData
    _: KW_ONLY
    max_epochs: int = 10
    threshold: float | None = None
    max_steps: int | None = None
    validate_every: int | None = None

    def __post_init__(self) -> None:
        require_count("max_epochs", self.max_epochs)
        if self.threshold is not None:
            require_number("threshold", self.threshold, most=1.0)
        for name in ("max_steps", "validate_every"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))


def rates(run: Run, first: int, count: int, total: int) -> NDArray[np.float64]:
    """The rates of `count` steps after `first` earlier ones, in a stage of `total` steps."""
    step, warmup, peak = np.arange(first, first + count), run.warmup_steps, float(run.learning_rate)
    if run.schedule == "one-cycle":
        top = max(1.0, (warmup or _RISE * total) - 1)
        fallen = (step - top) / max(1.0, total - 1 - top)
        return peak * np.where(step <= top, _ease(_FIRST, 1, step / top), _ease(1, _LAST, fallen))
    fallen = (step - warmup) / max(1, total - warmup)
    shares = {"constant": np.ones(count), "linear": 1 - fallen, "cosine": _ease(1, 0, fallen)}
    return peak * np.where(step < warmup, step / max(1, warmup), shares[run.schedule])


def _ease(start: float, end: float, share: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(end + (start - end) * (1 + np.cos(np.pi * share)) / 2)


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
