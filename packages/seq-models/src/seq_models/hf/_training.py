"""Training a classifier on labelled words."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from seq_models._base.errors import ModelError, require_count
from seq_models._files.model_files import weights_of
from seq_models._training.curriculum import Run
from seq_models._training.lesson import Lesson
from seq_models._training.loop import Loop
from seq_models._training.results import History
from seq_models._training.resume import read_state, state_writer
from seq_models._training.state import RunState
from seq_models.hf._classifier import Classifier
from seq_models.hf._examples import Examples, HasLabelledWords, prepare
from seq_models.hf._history import ClassifierEpoch, ClassifierHistory
from seq_models.hf._parts import ByWeight, ClassifierGroup, Packed, WeightedObjective
from seq_models.hf._settings import ClassifierTraining
from seq_models.hf._vocabulary import Vocabulary


def train_classifier(
    classifier: Classifier,
    train: HasLabelledWords,
    validation: HasLabelledWords,
    settings: ClassifierTraining | None = None,
    *,
    seed: int = 0,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Callable[[ClassifierEpoch], object] | None = None,
) -> ClassifierHistory:
    """Train on the model's device, and leave it with the weights of the best validation epoch.

    `train` and `validation` have `.words`, `.labels` and perhaps `.weights`, as LabelledWords has.
    `progress` is called after each epoch. The classifier changes only when training ends. The file
    `checkpoint` is written after each epoch, and the same call resumes from it: on CPU, with the
    same number of threads, the result is bit for bit that of an unbroken run.

    Raises ModelError for unusable data, a checkpoint of another training, or a diverging loss.
    """
    settings = settings or ClassifierTraining()
    require_count("seed", seed, 0)
    vocabulary = Vocabulary(classifier.symbols, classifier.config.max_length)
    examples = prepare("train", train, vocabulary, classifier.config.num_labels)
    held_out = prepare("validation", validation, vocabulary, classifier.config.num_labels)
    sampler = ByWeight(
        examples, settings.words_per_epoch or len(examples.labels), settings.batch_size
    )
    objective = WeightedObjective(held_out.samples("validation"), held_out)
    steps = sampler.steps_per_epoch
    lesson = Lesson(0, sampler, objective, steps * settings.epochs, steps, settings.stop_accuracy)
    packed = Packed(classifier)
    state = RunState(_run(settings, int(seed)), packed, weights_of(packed))
    identity = _identity(classifier, (examples, held_out), settings, seed)
    if checkpoint is not None:
        check = partial(_require_same_training, checkpoint, identity)
        read_state(Path(checkpoint), state, [lesson], check)
    epochs = [
        _epoch(history, index, sampler, seed)
        for history in state.histories
        for index in range(len(history.validation_losses))
    ]

    def validated(_: list[RunState]) -> None:
        if state.failure:
            raise ModelError(f"The loss diverged in epoch {len(epochs) + 1}. Try a smaller lr.")
        epochs.append(_epoch(state.histories[0], len(epochs), sampler, seed))
        if checkpoint is not None:
            state_writer(Path(checkpoint), state, identity)()
        if progress is not None:
            progress(epochs[-1])

    with torch.enable_grad():
        Loop({state: [lesson]}, validated).run([(ClassifierGroup, [state])])
    classifier.model.load_state_dict(packed.unpack(state.best["vector"]))
    return ClassifierHistory(tuple(epochs))


def _run(settings: ClassifierTraining, seed: int) -> Run:
    return Run(
        seed=seed,
        learning_rate=settings.lr,
        weight_decay=settings.weight_decay,
        clip_norm=settings.clip,
        schedule="linear",
        warmup_steps=settings.warmup_steps,
    )


def _epoch(history: History, index: int, sampler: ByWeight, seed: int) -> ClassifierEpoch:
    end = (index + 1) * history.steps_per_epoch
    losses = history.losses[end - history.steps_per_epoch : end].astype(float)
    sizes = (sampler.draw(seed, index)[0] >= 0).sum(axis=1)
    # Taken from the first, so that equal losses have exactly their value as the mean.
    mean = losses[0] + (losses - losses[0]) @ sizes / sampler.words
    scores = history.validation_losses[index], history.validation_accuracies[index]
    return ClassifierEpoch(index + 1, end, float(mean), *map(float, scores))


def _identity(
    classifier: Classifier, data: Iterable[Examples], settings: ClassifierTraining, seed: int
) -> dict[str, Any]:
    weights = classifier.model.state_dict()
    return {
        "architecture": classifier.architecture,
        **asdict(classifier.config),
        **asdict(settings),
        "seed": int(seed),
        "data": _digest(t for part in data for t in (part.tokens, part.labels, part.weights)),
        "initial weights": _digest(weights[name] for name in sorted(weights)),
    }


def _digest(tensors: Iterable[Tensor]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()


def _require_same_training(
    path: object, wanted: Mapping[str, Any], stored: Mapping[str, Any]
) -> None:
    if changed := [key for key, now in wanted.items() if stored.get(key) != now]:
        raise ModelError(
            f"{path} belongs to another training: it differs in {', '.join(changed)}. Repeat the "
            "first call with a freshly built classifier, or choose another checkpoint path."
        )
