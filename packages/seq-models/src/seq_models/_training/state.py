"""Where one run stands between two spans of steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from seq_models._files.model_files import weights_of
from seq_models._training.curriculum import Run
from seq_models._training.lesson import Lesson
from seq_models._training.results import History, RunResult


class Span(NamedTuple):
    """What some steps in a row gave one run."""

    curves: NDArray[np.float32]  # [2, steps]: losses and accuracies, cut short if it diverged
    scores: tuple[float, float] | None = None  # the validation's loss and accuracy, if one was due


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
        """The steps of all stages."""
        return sum(len(history.losses) for history in self.histories)

    def steps_left(self, lessons: Sequence[Lesson]) -> int:
        most = sum(lesson.total_steps for lesson in lessons[self.stage :])
        return 0 if self.failure else most - self.steps

    def end_span(self, lesson: Lesson, span: Span) -> bool:
        """Take in a span, after which the model has the latest weights.

        Returns:
            Whether the run was validated or has failed, and so is worth storing.
        """
        planned, curves = lesson.span(self.steps), span.curves
        if len(self.histories) == self.stage:
            none = np.empty(0, np.float32)
            self.histories.append(history_of(lesson, none, none, np.empty(0), np.empty(0)))
        old = self.histories[-1]
        self.histories[-1] = replace(
            old,
            losses=np.append(old.losses, curves[0]),
            accuracies=np.append(old.accuracies, curves[1]),
        )
        if curves.shape[1] < planned:
            self._fail(f"the gradient was not finite after {self.steps} steps")
        elif span.scores is not None:
            self._judge(lesson, *span.scores)
        else:
            return False
        return True

    def _judge(self, lesson: Lesson, loss: float, accuracy: float) -> None:
        if not math.isfinite(loss):
            self._fail(f"the validation loss was not finite after {self.steps} steps")
            return
        old = self.histories[-1]
        scores = (
            np.append(old.validation_losses, loss),
            np.append(old.validation_accuracies, accuracy),
        )
        history = self.histories[-1] = history_of(lesson, old.losses, old.accuracies, *scores)
        if history.best_epoch == len(history.validation_losses) - 1:
            self.best = weights_of(self.model)
        reached = lesson.threshold is not None and accuracy >= lesson.threshold
        if reached or self.steps == lesson.total_steps:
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


def history_of(
    lesson: Lesson,
    losses: NDArray[np.float32],
    accuracies: NDArray[np.float32],
    validation_losses: NDArray[np.float64],
    validation_accuracies: NDArray[np.float64],
) -> History:
    return History(
        losses,
        accuracies,
        validation_losses,
        validation_accuracies,
        lesson.steps_per_epoch,
        lesson.validation_steps(len(validation_losses)),
        lesson.objective.kept_by,
    )


def trained_parameters(model: nn.Module) -> list[nn.Parameter]:
    """The parameters that the optimizer moves, in the order of a flat row."""
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def flatten(tensors: Sequence[Tensor], dtype: torch.dtype = torch.float32) -> Tensor:
    """One flat row [P]."""
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors]).to(dtype)


@torch.no_grad()
def unflatten(row: Tensor, parameters: Sequence[Tensor]) -> None:
    """Copy a flat row [P] into the parameters."""
    parts = torch.split(row, [parameter.numel() for parameter in parameters])
    for parameter, part in zip(parameters, parts, strict=True):
        parameter.copy_(part.view(parameter.shape))
