"""What the trainer reports, during training and after it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from torch import nn

from seq_models._training.curriculum import Run


@dataclass(frozen=True)
class Progress:
    """Steps are summed over the runs, those done before a resume included.

    Attributes:
        steps_done: the steps taken so far.
        most_steps: the steps in all if no further stage ends early. It falls when one does.
        loss: the training loss of the latest batch, as a mean over the runs that are taking steps;
            None before the first. On a GPU it is renewed every 32 steps.
    """

    steps_done: int
    most_steps: int
    loss: float | None = field(default=None, compare=False)


@dataclass(frozen=True, eq=False)
class History:
    """One run's course through one stage.

    Attributes:
        losses: [steps], the mean cross-entropy of each training batch, before its update.
        accuracies: [steps], the accuracy on each training batch.
        validation_losses: [validations].
        validation_accuracies: [validations].
        steps_per_epoch: the batches in one pass over the training data.
        validation_steps: [validations], the steps after which each was measured. By default that
            is the end of every epoch.
        kept_by: "accuracy" or "loss", whichever picks the best weights.
    """

    losses: NDArray[np.float32]
    accuracies: NDArray[np.float32]
    validation_losses: NDArray[np.float64]
    validation_accuracies: NDArray[np.float64]
    steps_per_epoch: int
    validation_steps: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    kept_by: str = "accuracy"

    def __post_init__(self) -> None:
        if not len(self.validation_steps):
            epochs = np.arange(1, len(self.validation_losses) + 1)
            object.__setattr__(self, "validation_steps", epochs * self.steps_per_epoch)

    @property
    def best_epoch(self) -> int | None:
        """The index of the validation whose weights were kept. The loss breaks a tie."""
        errors = -self.validation_accuracies * (self.kept_by == "accuracy")
        ranked = np.lexsort((self.validation_losses, errors))
        return int(ranked[0]) if len(ranked) else None


@dataclass(frozen=True, eq=False)
class RunResult:
    """One run, finished or failed.

    Attributes:
        run: its settings.
        model: in evaluation mode on the training device, with the best weights of the last stage
            in which it was validated; with its first weights if it never was.
        stages: a history for each stage that it began.
        failure: why it stopped, if it diverged; else None.
        backend: for each operator that ran, the implementations that did.
        snapshots: the models that `train` was asked to keep, by the steps that each had taken
            through all stages. They are in evaluation mode, on the training device.
    """

    run: Run
    model: nn.Module
    stages: tuple[History, ...]
    failure: str | None
    backend: Mapping[str, str]
    snapshots: Mapping[int, nn.Module] = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        """Whether the run diverged."""
        return self.failure is not None
