"""What to train: the runs, and the stages that each goes through."""

import math
import os
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seq_models._base.data import Samples, SequenceData, check_data
from seq_models._base.errors import ModelError, require_count, require_number


@dataclass(frozen=True, kw_only=True)
class Run:
    """One model's training.

    Attributes:
        seed: decides the first weights, the order of the data and the dropout.
        learning_rate: AdamW's constant rate.
        weight_decay: AdamW's decay, on every parameter.
        clip_norm: the largest norm of the whole gradient; None for no clipping.
        checkpoint: a folder of this run's own, written after every epoch. The same call goes on
            from there, and `load_model` reads the best weights from it.

    Raises:
        ModelError: for a value out of range.
    """

    seed: int = 0
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    clip_norm: float | None = 1.0
    checkpoint: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        require_count("seed", self.seed, least=0)
        if self.seed >= 2**63:
            raise ModelError(f"seed must be below 2**63, not {self.seed}.")
        require_number("learning_rate", self.learning_rate)
        require_number("weight_decay", self.weight_decay)
        if self.clip_norm is not None:
            require_number("clip_norm", self.clip_norm)
        if self.clip_norm == 0:
            raise ModelError("clip_norm=0 would erase every gradient. Use None for no clipping.")


@dataclass(frozen=True, eq=False)
class Stage:
    """One step of a curriculum. It starts a fresh optimizer on the last stage's best weights.

    Attributes:
        train: the data to learn from.
        validation: scored, teacher-forced, after every epoch, to pick the best weights.
        max_epochs: the most passes over `train`.
        threshold: a validation accuracy from 0 to 1 that ends the stage early, for each run alone.

    Raises:
        ModelError: for a value out of range.
    """

    train: SequenceData
    validation: SequenceData
    _: KW_ONLY
    max_epochs: int = 10
    threshold: float | None = None

    def __post_init__(self) -> None:
        require_count("max_epochs", self.max_epochs)
        if self.threshold is not None:
            require_number("threshold", self.threshold, most=1.0)


@dataclass(frozen=True)
class Lesson:
    """A stage with its data checked and its batch size known."""

    index: int
    train: Samples
    validation: Samples
    max_epochs: int
    threshold: float | None
    batch_size: int

    @classmethod
    def of(cls, stage: Stage, index: int, batch_size: int) -> "Lesson":
        train = check_data(stage.train, f"stages[{index}].train")
        validation = check_data(stage.validation, f"stages[{index}].validation")
        for samples in (train, validation):
            if samples.targets.max() < 0:
                raise ModelError(f"{samples.name}: every target is -1, so nothing can be scored.")
        threshold = None if stage.threshold is None else float(stage.threshold)
        size = min(int(batch_size), len(train))
        return cls(index, train, validation, int(stage.max_epochs), threshold, size)

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.train) / self.batch_size)

    def draw(self, seed: int, epoch: int) -> NDArray[np.int64]:
        """A run's epoch, [2, steps, B]: its rows (-1 pads the last batch) and dropout keys."""
        generator = np.random.default_rng([self.index, epoch, seed])
        plan = np.full((2, self.steps_per_epoch * self.batch_size), -1, np.int64)
        plan[0, : len(self.train)] = generator.permutation(len(self.train))
        plan[1] = generator.integers(2**31, size=plan.shape[1])
        return plan.reshape(2, -1, self.batch_size)

    def identity(self) -> dict[str, Any]:
        """All of it that decides a result, as JSON."""
        return {
            "train data": self.train.digest(),
            "validation data": self.validation.digest(),
            "max_epochs": self.max_epochs,
            "threshold": self.threshold,
            "batch_size": self.batch_size,
        }
