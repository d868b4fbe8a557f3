"""Training classifiers on labelled words, one or many at a time, through the one trainer."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from seq_models._base.errors import ModelError, list_of, require_count
from seq_models._base.stopwatch import Stopwatch
from seq_models._files.model_files import weights_of
from seq_models._training.checkpoints import Checkpoint
from seq_models._training.curriculum import Lesson, Run
from seq_models._training.estimate import Estimate, estimate
from seq_models._training.loop import Loop
from seq_models._training.state import RunState
from seq_models.hf._classifier import Classifier
from seq_models.hf._examples import ByWeight, HasLabelledWords, prepare
from seq_models.hf._packed import Classifiers, Packed
from seq_models.hf._settings import ClassifierEpoch, ClassifierHistory, ClassifierTraining
from seq_models.hf._vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class ClassifierRun:
    """One training of `train_classifiers`. The fields are the arguments of `train_classifier`."""

    classifier: Classifier
    train: HasLabelledWords
    validation: HasLabelledWords
    settings: ClassifierTraining | None = None
    _: KW_ONLY
    seed: int = 0
    checkpoint: str | os.PathLike[str] | None = None


class Course:
    """A checked run, with its lesson and where it stands. Errors name it with `prefix`."""

    def __init__(self, run: ClassifierRun, prefix: str = "") -> None:
        classifier, settings = run.classifier, run.settings or ClassifierTraining()
        if not isinstance(classifier, Classifier):
            raise ModelError(
                f"{prefix}classifier must come from build_classifier or load_classifier. It is a "
                f"{type(classifier).__name__}."
            )
        if frozen := [
            name for name, p in classifier.model.named_parameters() if not p.requires_grad
        ]:
            raise ModelError(
                f"{prefix}classifier has frozen parameters, such as {frozen[0]}, but this trainer "
                "would change them all. Unfreeze them, or train the model in a loop of your own."
            )
        require_count(f"{prefix}seed", run.seed, 0)
        seed, classes = int(run.seed), classifier.config.num_labels
        vocabulary = Vocabulary(classifier.symbols, classifier.config.max_length)
        train = prepare(f"{prefix}train", run.train, vocabulary, classes)
        held_out = prepare(f"{prefix}validation", run.validation, vocabulary, classes)
        sampler = ByWeight(train, settings.words_per_epoch or len(train), settings.batch_size)
        steps, goal = sampler.steps_per_epoch, settings.stop_accuracy
        lesson = Lesson(0, sampler, held_out, steps * settings.epochs, steps, goal)
        self._classifier, self._sampler, self._packed = classifier, sampler, Packed(classifier)
        first = weights_of(self._packed)
        self.state = RunState(
            _optimizing(settings, seed), self._packed, first, [lesson], Classifiers
        )
        self.checkpoint: Checkpoint | None = None
        if run.checkpoint is not None:
            weights = classifier.model.state_dict()
            identity = {
                "architecture": classifier.architecture,
                **asdict(classifier.config),
                **asdict(settings),
                "seed": seed,
                "data": _digest(
                    a for d in (train, held_out) for a in (d.tokens, d.targets, d.weights)
                ),
                "initial weights": _digest(weights[name].cpu().numpy() for name in sorted(weights)),
            }
            self.checkpoint = Checkpoint(Path(run.checkpoint), identity)
        self._epochs: list[ClassifierEpoch] = []

    def epochs(self) -> tuple[ClassifierEpoch, ...]:
        """Those that have been validated."""
        count = sum(len(history.validation_losses) for history in self.state.histories)
        self._epochs += map(self._epoch, range(len(self._epochs), count))
        return tuple(self._epochs)

    def finish(self) -> ClassifierHistory:
        """Give the classifier its best weights, unless the training diverged."""
        epochs, failure = self.epochs(), None
        if self.state.failure:
            failure = f"The loss diverged in epoch {len(epochs) + 1}. Try a smaller lr."
        else:
            best = self._packed.packing.unpack(self.state.best["vector"])
            self._classifier.model.load_state_dict(best)
        return ClassifierHistory(epochs, failure, dict(self.state.backend))

    def _epoch(self, index: int) -> ClassifierEpoch:
        (history,) = self.state.histories
        end = (index + 1) * history.steps_per_epoch
        losses = history.losses[end - history.steps_per_epoch : end].astype(float)
        sizes = self._sampler.sizes(self.state.run.seed, index)
        # Taken from the first, so that equal losses have exactly their value as the mean.
        mean = losses[0] + (losses - losses[0]) @ sizes / self._sampler.words
        scores = history.validation_losses[index], history.validation_accuracies[index]
        return ClassifierEpoch(index + 1, end, float(mean), *map(float, scores))


def courses_of(runs: Sequence[ClassifierRun]) -> list[Course]:
    """Check the user's list of runs."""
    runs = list_of(ClassifierRun, runs, "runs")
    courses = [Course(run, f"runs[{index}].") for index, run in enumerate(runs)]
    first_with: dict[object, int] = {}
    for index, run in enumerate(runs):
        file = index if run.checkpoint is None else Path(run.checkpoint).resolve()
        for field, value in (("classifier", run.classifier.model), ("checkpoint", file)):
            if (first := first_with.setdefault(value, index)) != index:
                raise ModelError(
                    f"runs[{first}] and runs[{index}] have the same {field}. Give each its own."
                )
    return courses


def _optimizing(settings: ClassifierTraining, seed: int) -> Run:
    return Run(
        seed=seed,
        learning_rate=settings.lr,
        weight_decay=settings.weight_decay,
        clip_norm=settings.clip,
        schedule="linear",
        warmup_steps=settings.warmup_steps,
        decay_all=False,
    )


def _digest(arrays: Iterable[Any]) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def train_classifier(
    classifier: Classifier,
    train: HasLabelledWords,
    validation: HasLabelledWords,
    settings: ClassifierTraining | None = None,
    *,
    seed: int = 0,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Callable[[ClassifierEpoch], object] | None = None,
    precision: str = "float32",
) -> ClassifierHistory:
    """Train on the model's device, and leave it with the weights of the best validation epoch.

    `train` and `validation` have `.words`, `.labels` and perhaps `.weights`, as LabelledWords has.
    `progress` is called after each epoch. The classifier changes only when training ends. The file
    `checkpoint` is written after each epoch, and the same call resumes from it: on CPU, with the
    same number of threads, the result is bit for bit that of an unbroken run. `precision` is as
    for `train_classifiers`. A model on a device other than CUDA, such as Apple's "mps", stays there
    and is trained on the CPU.

    Raises ModelError for unusable data, a checkpoint of another training, or a diverging loss.
    """
    run = ClassifierRun(classifier, train, validation, settings, seed=seed, checkpoint=checkpoint)
    with Stopwatch.phase("data"):
        course = Course(run)
    report = None if progress is None else lambda _, epoch: progress(epoch)
    device = classifier.model.device
    (history,) = _train(
        [course], device if device.type == "cuda" else "cpu", precision, report, None
    )
    if history.failure:
        raise ModelError(history.failure)
    return history


def train_classifiers(
    runs: Sequence[ClassifierRun],
    *,
    device: str | torch.device = "cpu",
    precision: str = "float32",
    progress: Callable[[int, ClassifierEpoch], object] | None = None,
    finished: Callable[[int, ClassifierHistory], object] | None = None,
) -> list[ClassifierHistory]:
    """Train each run as `train_classifier` would. On a GPU, those of one shape share every step.

    They may differ in their words, symbols, `max_length`, settings and seeds. Up to rounding, a
    run's result does not depend on the others. One that diverges has a `failure` in its history
    and keeps its first weights, and the others go on.

    Args:
        runs: each with a classifier of its own, which stays on the device where it is.
        device: where to train: "cpu", "cuda" or "cuda:N".
        precision: "float32", on CUDA "bf16", or "auto" for bf16 where the GPU has it. Weights,
            AdamW and validation stay in float32. "auto" resumes a checkpoint of either precision.
        progress: called with a run's index after each of its epochs.
        finished: called with a run's index as soon as it has ended, with its best weights in its
            classifier and its checkpoint on disk.

    Returns:
        A history for each run, in order.

    Raises:
        ModelError: before any training, for unusable data or a checkpoint of another training.
        OSError: if a checkpoint cannot be written. The one before it stays whole.
        torch.OutOfMemoryError: if the GPU cannot hold even one run. A larger group is halved.
    """
    with Stopwatch.phase("data"):
        courses = courses_of(runs)
    return _train(courses, device, precision, progress, finished)


def estimate_classifiers(
    runs: Sequence[ClassifierRun], *, device: str | torch.device = "cpu", precision: str = "float32"
) -> Estimate:
    """Time a few steps and a validation of each group that `train_classifiers` would form.

    No classifier changes, and no checkpoint is read or written. On a GPU it resets torch's record
    of the peak memory. Raises ModelError as `train_classifiers` does before any training.
    """
    return estimate([course.state for course in courses_of(runs)], device, precision)


def _train(
    courses: Sequence[Course],
    device: str | torch.device,
    precision: str,
    progress: Callable[[int, ClassifierEpoch], object] | None,
    finished: Callable[[int, ClassifierHistory], object] | None,
) -> list[ClassifierHistory]:
    histories: dict[int, ClassifierHistory] = {}

    def validated(indices: list[int]) -> None:
        if progress is not None:
            for index in indices:
                progress(index, courses[index].epochs()[-1])

    def ended(indices: list[int]) -> None:
        for index in indices:
            histories[index] = courses[index].finish()
            if finished is not None:
                finished(index, histories[index])

    checkpoints = {it.state: it.checkpoint for it in courses if it.checkpoint is not None}
    Loop([it.state for it in courses], checkpoints, None, validated, ended).run(device, precision)
    return [histories[index] for index in range(len(courses))]
