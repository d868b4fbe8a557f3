"""The settings of a classifier and of its training, and what a training reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from seq_models._base.errors import ModelError, require_count, require_number


@dataclass(frozen=True, kw_only=True)
class ClassifierConfig:
    """A classifier's size; by default that of Zhang, Wei and Sun (2024).

    `max_length` is the longest word, in symbols, that gets a position. `dropout` applies wherever
    the architecture has it. `init_scale` is the deviation of the initial weights. Raises
    ModelError for a value out of range.
    """

    layers: int = 2
    heads: int = 2
    hidden: int = 32
    intermediate: int = 32
    num_labels: int = 2
    max_length: int = 510
    dropout: float = 0.0
    init_scale: float = 0.02

    def __post_init__(self) -> None:
        _use_plain_numbers(self)
        for name in ("layers", "heads", "hidden", "intermediate", "max_length"):
            require_count(name, getattr(self, name))
        require_count("num_labels", self.num_labels, 2)
        require_number("init_scale", self.init_scale, 1)
        require_number("dropout", self.dropout, 0.99)
        if self.hidden % self.heads:
            raise ModelError(f"hidden ({self.hidden}) must be a multiple of heads ({self.heads}).")


@dataclass(frozen=True, kw_only=True)
class ClassifierTraining:
    """How to train: AdamW, at a rate that rises linearly and then falls linearly to zero.

    An epoch draws `words_per_epoch` words by their weights; by default, as many as there are.
    Weight decay spares biases and layer norms. `clip` caps the gradient's norm; None turns it off.
    Training ends early once the validation accuracy reaches `stop_accuracy`. Raises ModelError
    for a value out of range.
    """

    epochs: int = 150
    words_per_epoch: int | None = None
    batch_size: int = 32
    lr: float = 1e-3
    warmup_steps: int = 500
    weight_decay: float = 0.01
    clip: float | None = 1.0
    stop_accuracy: float | None = None

    def __post_init__(self) -> None:
        _use_plain_numbers(self)
        require_count("epochs", self.epochs)
        require_count("batch_size", self.batch_size)
        require_count("warmup_steps", self.warmup_steps, 0)
        require_number("lr", self.lr)
        require_number("weight_decay", self.weight_decay)
        if self.words_per_epoch is not None:
            require_count("words_per_epoch", self.words_per_epoch)
        if self.clip is not None:
            require_number("clip", self.clip)
            if self.clip == 0:
                raise ModelError("clip=0 would erase every gradient. Use None for no clipping.")
        if self.stop_accuracy is not None:
            require_number("stop_accuracy", self.stop_accuracy, 1)


def _use_plain_numbers(settings: object) -> None:
    """Settings are stored as JSON, which refuses the NumPy scalars that a sweep yields."""
    for name, value in vars(settings).items():
        if isinstance(value, np.generic):
            object.__setattr__(settings, name, value.item())


@dataclass(frozen=True)
class ClassifierEpoch:
    """One epoch's figures, all weighted. `epoch` counts from 1; `step` is the updates so far.

    The training loss is the mean over the epoch; the validation figures are from its end.
    """

    epoch: int
    step: int
    train_loss: float
    validation_loss: float
    validation_accuracy: float


@dataclass(frozen=True)
class ClassifierHistory:
    """Every finished epoch, in order, including those from before a resume.

    `failure` says why a run of `train_classifiers` stopped, if it diverged. `backend` names, for
    each operator that has several implementations, those that ran.
    """

    epochs: tuple[ClassifierEpoch, ...]
    failure: str | None = None
    backend: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def best(self) -> ClassifierEpoch:
        """The epoch whose weights are kept: the most accurate, then the one of least loss."""
        if not self.epochs:
            raise ModelError(f"No epoch was finished. {self.failure or ''}".rstrip())
        return min(self.epochs, key=lambda e: (-e.validation_accuracy, e.validation_loss))
