"""What a classifier's training reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from seq_models._base.errors import ModelError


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
