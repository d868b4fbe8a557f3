"""What to train: the runs, their learning rates, and the stages that each goes through."""

import os
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import NDArray

from seq_models._base.data import SequenceData
from seq_models._base.errors import ModelError, require_choice, require_count, require_number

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
