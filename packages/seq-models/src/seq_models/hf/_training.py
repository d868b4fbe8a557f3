"""Training classifiers on labelled words, one or many at a time."""

import os
from collections.abc import Callable, Sequence

import torch

from seq_models._base.devices import checked_device, resolve_precision
from seq_models._base.errors import ModelError
from seq_models._base.stopwatch import OTHER, Stopwatch
from seq_models._ops.streams import on_device
from seq_models._training.loop import Loop
from seq_models._training.state import RunState
from seq_models._training.writer import Writer
from seq_models.hf._classifier import Classifier
from seq_models.hf._examples import HasLabelledWords
from seq_models.hf._history import ClassifierEpoch, ClassifierHistory
from seq_models.hf._runs import ClassifierRun, Course, courses_of
from seq_models.hf._settings import ClassifierTraining
from seq_models.hf._teams import teams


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


def _train(
    courses: Sequence[Course],
    device: str | torch.device,
    precision: str,
    progress: Callable[[int, ClassifierEpoch], object] | None,
    finished: Callable[[int, ClassifierHistory], object] | None,
) -> list[ClassifierHistory]:
    target, exact = checked_device(device), resolve_precision(precision, device)
    with Stopwatch.phase("storing"):
        for course in courses:
            if course.checkpoint is not None:
                course.checkpoint.restore(course.state, course.lesson, precision)
    index_of = {course.state: index for index, course in enumerate(courses)}
    histories: dict[int, ClassifierHistory] = {}

    def announce(states: Sequence[RunState]) -> None:
        for index in (index_of[state] for state in states):
            if courses[index].has_ended:
                writer.wait([index])
                histories[index] = courses[index].finish()
                if finished is not None:
                    with Stopwatch.phase(OTHER):
                        finished(index, histories[index])

    def validated(states: list[RunState]) -> None:
        sound = [index_of[state] for state in states if not state.failure]
        for index in sound:
            if (checkpoint := courses[index].checkpoint) is not None:
                writer.submit(index, checkpoint.writer(courses[index].state, exact))
        if progress is not None:
            for index in sound:
                progress(index, courses[index].epochs()[-1])
        announce(states)

    lessons = {course.state: course.lesson for course in courses}
    with on_device(target), torch.enable_grad(), Writer(background=target.type == "cuda") as writer:
        announce(list(lessons))
        loop = Loop({state: [lesson] for state, lesson in lessons.items()}, validated)
        loop.run(teams(lessons, target, exact))
    return [histories[index] for index in range(len(courses))]
