"""What a classifier's training reports."""

from dataclasses import dataclass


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
    """Every finished epoch, in order, including those from before a resume."""

    epochs: tuple[ClassifierEpoch, ...]

    @property
    def best(self) -> ClassifierEpoch:
        """The epoch whose weights are kept: the most accurate, then the one of least loss."""
        return min(self.epochs, key=lambda e: (-e.validation_accuracy, e.validation_loss))
