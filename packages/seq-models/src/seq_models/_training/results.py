"""What the trainer reports, during training and after it."""

from collections.abc import Mapping
from dataclasses import dataclass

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
    """

    steps_done: int
    most_steps: int


@dataclass(frozen=True, eq=False)
class History:
    """One run's course through one stage.

    Attributes:
        losses: [steps], the mean cross-entropy of each training batch, before its update.
        accuracies: [steps], the accuracy on each training batch.
        validation_losses: [epochs]; entry e was measured after (e + 1) * steps_per_epoch steps.
        validation_accuracies: [epochs].
        steps_per_epoch: the batches in one pass over the training data.
    """

    losses: NDArray[np.float32]
    accuracies: NDArray[np.float32]
    validation_losses: NDArray[np.float64]
    validation_accuracies: NDArray[np.float64]
    steps_per_epoch: int

    @property
    def best_epoch(self) -> int | None:
        """The index of the epoch that was kept: by validation accuracy, then by loss."""
        ranked = np.lexsort((self.validation_losses, -self.validation_accuracies))
        return int(ranked[0]) if len(ranked) else None


@dataclass(frozen=True, eq=False)
class RunResult:
    """One run, finished or failed.

    Attributes:
        run: its settings.
        model: in evaluation mode on the training device, with the best weights of the last stage
            in which it finished an epoch; with its first weights if it finished none.
        stages: a history for each stage that it began.
        failure: why it stopped, if it diverged; else None.
        backend: for each operator that ran, the implementations that did.
    """

    run: Run
    model: nn.Module
    stages: tuple[History, ...]
    failure: str | None
    backend: Mapping[str, str]

    @property
    def failed(self) -> bool:
        """Whether the run diverged."""
        return self.failure is not None
