"""Where one run stands between two epochs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from seq_models._files.model_files import weights_of
from seq_models._inference.evaluation import evaluate_samples
from seq_models._training.curriculum import Lesson, Run
from seq_models._training.results import History, RunResult


@dataclass(eq=False)
class RunState:
    """With the settings, this decides all that follows. The model holds the latest weights."""

    run: Run
    model: nn.Module
    best: dict[str, Tensor]
    stage: int = 0  # the one in progress; the number of stages when done
    histories: list[History] = field(default_factory=list)
    moments: Tensor | None = None  # [2, P], AdamW's mean and square; None as a stage begins
    failure: str | None = None
    backend: dict[str, str] = field(default_factory=dict)

    @property
    def steps(self) -> int:
        """The steps taken in the stage in progress."""
        return len(self.histories[-1].losses) if len(self.histories) > self.stage else 0

    def is_in(self, lesson: Lesson) -> bool:
        return self.failure is None and self.stage == lesson.index

    def steps_done(self) -> int:
        """The steps of all stages. The epoch in which the run diverged counts whole."""
        whole = sum(len(h.validation_losses) * h.steps_per_epoch for h in self.histories)
        return whole + (self.histories[-1].steps_per_epoch if self.failure else 0)

    def steps_left(self, lessons: Sequence[Lesson]) -> int:
        most = sum(lesson.max_epochs * lesson.steps_per_epoch for lesson in lessons[self.stage :])
        return 0 if self.failure else most - self.steps

    def end_epoch(self, lesson: Lesson, curves: NDArray[np.float32]) -> None:
        """Take in an epoch's losses and accuracies [2, steps], cut short if it diverged."""
        if len(self.histories) == self.stage:
            none = np.empty(0, np.float32)
            empty = History(none, none, np.empty(0), np.empty(0), lesson.steps_per_epoch)
            self.histories.append(empty)
        old = self.histories[-1]
        self.histories[-1] = replace(
            old,
            losses=np.append(old.losses, curves[0]),
            accuracies=np.append(old.accuracies, curves[1]),
        )
        if curves.shape[1] < lesson.steps_per_epoch:
            self._fail(f"the gradient was not finite after {self.steps} steps")
        else:
            self._validate(lesson)

    def _validate(self, lesson: Lesson) -> None:
        score = evaluate_samples(self.model, lesson.validation)
        if not math.isfinite(score.loss):
            self._fail(f"the validation loss was not finite after {self.steps} steps")
            return
        old = self.histories[-1]
        history = self.histories[-1] = replace(
            old,
            validation_losses=np.append(old.validation_losses, score.loss),
            validation_accuracies=np.append(old.validation_accuracies, score.accuracy),
        )
        epochs = len(history.validation_losses)
        if history.best_epoch == epochs - 1:
            self.best = weights_of(self.model)
        reached = lesson.threshold is not None and score.accuracy >= lesson.threshold
        if reached or epochs == lesson.max_epochs:
            self.stage += 1
            self._return_to_best()

    def _fail(self, what: str) -> None:
        self.failure = f"Diverged in stages[{self.stage}]: {what}. Try a lower learning rate."
        self._return_to_best()

    def _return_to_best(self) -> None:
        self.model.load_state_dict(self.best)
        self.moments = None

    def result(self) -> RunResult:
        histories = tuple(self.histories)
        return RunResult(self.run, self.model.eval(), histories, self.failure, self.backend)


def trained_parameters(model: nn.Module) -> list[nn.Parameter]:
    """The parameters that the optimizer moves, in the order of a flat row."""
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    """One flat row [P] in float32."""
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors]).float()


@torch.no_grad()
def unflatten(row: Tensor, parameters: Sequence[Tensor]) -> None:
    """Copy a flat row [P] into the parameters."""
    parts = torch.split(row, [parameter.numel() for parameter in parameters])
    for parameter, part in zip(parameters, parts, strict=True):
        parameter.copy_(part.view(parameter.shape))
