"""Where one run stands between two spans of steps, and what the trainer reports of it."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from seq_models._files.model_files import weights_of
from seq_models._inference.stacked import Stack, own_mixers
from seq_models._training.curriculum import Lesson, Run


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


class Span(NamedTuple):
    """What some steps in a row gave one run."""

    curves: NDArray[np.float32]  # [2, steps]: losses and accuracies, cut short if it diverged
    scores: tuple[float, float] | None  # the validation's loss and accuracy, if one was due
    snapshots: dict[int, dict[str, Tensor]]


@dataclass(eq=False)
class RunState:
    """With the settings, this decides all that follows. The model holds the latest weights."""

    run: Run
    model: nn.Module
    best: dict[str, Tensor]
    lessons: Sequence[Lesson]
    stack: type[Stack] = Stack  # how a group computes with this kind of model
    decay_all: bool = False
    causal_up_to: int = 1  # the length at which the model was checked
    snapshot_steps: Collection[int] = ()  # counted through all stages
    snapshots: dict[int, dict[str, Tensor]] = field(default_factory=dict)
    stage: int = 0  # the one in progress; the number of stages when done
    histories: list[History] = field(default_factory=list)
    moments: Tensor | None = None  # [2, P], AdamW's mean and square; None as a stage begins
    failure: str | None = None
    backend: dict[str, str] = field(default_factory=dict)

    @property
    def lesson(self) -> Lesson:
        return self.lessons[self.stage]

    @property
    def steps(self) -> int:
        """The steps taken in the stage in progress."""
        return len(self.histories[-1].losses) if len(self.histories) > self.stage else 0

    def is_in(self, lesson: Lesson) -> bool:
        return self.failure is None and self.stage == lesson.index

    def steps_done(self) -> int:
        """The steps of all stages."""
        return sum(len(history.losses) for history in self.histories)

    def steps_left(self) -> int:
        most = sum(lesson.total_steps for lesson in self.lessons[self.stage :])
        return 0 if self.failure else most - self.steps

    def end_span(self, span: Span) -> bool:
        """Take in a span, after which the model has the latest weights.

        Returns:
            Whether the run was validated or has failed, and so is worth storing.
        """
        lesson, planned, curves = self.lesson, self.lesson.span(self.steps), span.curves
        if len(self.histories) == self.stage:
            none = np.empty(0, np.float32)
            self.histories.append(history_of(lesson, none, none, np.empty(0), np.empty(0)))
        old = self.histories[-1]
        self.histories[-1] = replace(
            old,
            losses=np.append(old.losses, curves[0]),
            accuracies=np.append(old.accuracies, curves[1]),
        )
        self.snapshots |= {
            at: kept for at, kept in span.snapshots.items() if at <= self.steps_done()
        }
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
            if self.snapshot_steps and not self.steps_left():
                self.snapshots[self.steps_done()] = weights_of(self.model)
            self._return_to_best()

    def _fail(self, what: str) -> None:
        mixers = "".join(f", or check its mixer {name} for NaN" for name in own_mixers(self.model))
        self.failure = (
            f"Diverged in stages[{self.stage}]: {what}. Try a lower learning rate{mixers}."
        )
        self._return_to_best()

    def _return_to_best(self) -> None:
        self.model.load_state_dict(self.best)
        self.moments = None


def history_of(lesson: Lesson, *curves: NDArray[Any]) -> History:
    """From the losses and accuracies of the steps, and those of the validations."""
    losses, accuracies, held_out_losses, held_out_accuracies = curves
    at, steps = lesson.validation_steps(len(held_out_losses)), lesson.steps_per_epoch
    # Accuracy says little about how well a distribution is matched.
    kept_by = "accuracy" if lesson.validation.distributions is None else "loss"
    return History(losses, accuracies, held_out_losses, held_out_accuracies, steps, at, kept_by)
