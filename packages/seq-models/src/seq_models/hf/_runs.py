"""One classifier's training: as the user describes it, and as the trainer's loop takes it."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from seq_models._base.errors import ModelError, require_count
from seq_models._files.model_files import weights_of
from seq_models._training.curriculum import Run
from seq_models._training.lesson import Lesson
from seq_models._training.state import RunState
from seq_models.hf._checkpoint import Checkpoint, identity
from seq_models.hf._classifier import Classifier
from seq_models.hf._examples import HasLabelledWords, prepare
from seq_models.hf._history import ClassifierEpoch, ClassifierHistory
from seq_models.hf._objective import WeightedObjective
from seq_models.hf._packed import Packed
from seq_models.hf._sampler import ByWeight
from seq_models.hf._settings import ClassifierTraining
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
        require_count(f"{prefix}seed", run.seed, 0)
        seed, classes = int(run.seed), classifier.config.num_labels
        vocabulary = Vocabulary(classifier.symbols, classifier.config.max_length)
        train = prepare(f"{prefix}train", run.train, vocabulary, classes)
        held_out = prepare(f"{prefix}validation", run.validation, vocabulary, classes)
        sampler = ByWeight(
            train, settings.words_per_epoch or len(train.labels), settings.batch_size
        )
        objective = WeightedObjective(held_out.samples("validation"), held_out)
        steps, goal = sampler.steps_per_epoch, settings.stop_accuracy
        self.lesson = Lesson(0, sampler, objective, steps * settings.epochs, steps, goal)
        self._classifier, self._sampler, self._packed = classifier, sampler, Packed(classifier)
        self.state = RunState(_optimizing(settings, seed), self._packed, weights_of(self._packed))
        self.checkpoint: Checkpoint | None = None
        if run.checkpoint is not None:
            known_by = identity(classifier, (train, held_out), settings, seed)
            self.checkpoint = Checkpoint(run.checkpoint, known_by)
        self._epochs: list[ClassifierEpoch] = []

    @property
    def has_ended(self) -> bool:
        return not self.state.is_in(self.lesson)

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
    if not (
        isinstance(runs, Sequence) and runs and all(isinstance(r, ClassifierRun) for r in runs)
    ):
        raise ModelError("runs must be a list of one or more ClassifierRun objects.")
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
    )
