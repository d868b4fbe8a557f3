"""Training a classifier on labelled words."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from seq_models._base.errors import ModelError, require_count
from seq_models.hf._architectures import ARCHITECTURES
from seq_models.hf._checkpoint import Checkpoint
from seq_models.hf._classifier import Classifier
from seq_models.hf._examples import Examples, HasLabelledWords, by_length, prepare
from seq_models.hf._forward import Forward
from seq_models.hf._history import ClassifierEpoch, ClassifierHistory
from seq_models.hf._optimizer import PackedAdamW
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
    run = _Run(classifier, examples, held_out, settings, seed)
    store = None
    if checkpoint is not None:
        store = Checkpoint(Path(checkpoint), classifier, (examples, held_out), settings, seed)
        run.epochs = store.restore(run.state)
    while not run.finished:
        run.advance()
        if store is not None:
            store.write(run.state, run.epochs)
        if progress is not None:
            progress(run.epochs[-1])
    classifier.model.load_state_dict(run.optimizer.unpack(run.state["best"]))
    return ClassifierHistory(tuple(run.epochs))


class _Run:
    """A training in progress. `state` and `epochs` are all that a resume needs."""

    def __init__(
        self,
        classifier: Classifier,
        train: Examples,
        validation: Examples,
        settings: ClassifierTraining,
        seed: int,
    ) -> None:
        self._train, self._validation = train, validation
        self._settings, self._seed = settings, seed
        self._words = settings.words_per_epoch or len(train.labels)
        self._steps = math.ceil(self._words / settings.batch_size)
        self.optimizer = PackedAdamW(classifier.model, settings, self._steps * settings.epochs)
        self.state = self.optimizer.state | {"best": self.optimizer.vector.clone()}
        self.epochs: list[ClassifierEpoch] = []
        self._device = self.optimizer.vector.device
        architecture = ARCHITECTURES[classifier.architecture]
        self._forward = Forward(architecture, classifier.config, self.optimizer.weights)

    @property
    def finished(self) -> bool:
        goal = self._settings.stop_accuracy
        if goal is not None and self.epochs and self.epochs[-1].validation_accuracy >= goal:
            return True
        return len(self.epochs) >= self._settings.epochs

    def advance(self) -> None:
        number = len(self.epochs) + 1
        epoch = ClassifierEpoch(number, number * self._steps, self._fit(), *self._validate())
        if not math.isfinite(epoch.validation_loss):
            raise ModelError(f"The loss diverged in epoch {number}. Try a smaller lr.")
        self.epochs.append(epoch)
        if ClassifierHistory(tuple(self.epochs)).best is epoch:
            self.state["best"].copy_(self.optimizer.vector)

    @torch.enable_grad()
    def _fit(self) -> float:
        # Each epoch has generators of its own, so that a checkpoint stores none.
        rng = np.random.default_rng([self._seed, len(self.epochs)])
        dropout = torch.Generator(self._device).manual_seed(int(rng.integers(2**63)))
        forward = replace(self._forward, generator=dropout)
        total = torch.zeros((), device=self._device)
        batches = self._train.epoch(self._words, self._settings.batch_size, rng)
        for step, (tokens, labels) in enumerate(batches, len(self.epochs) * self._steps):
            logits = forward(tokens.to(self._device))
            loss = functional.cross_entropy(logits, labels.to(self._device))
            self.optimizer.update(loss, step)
            total += loss.detach() * len(labels)
        return float(total) / self._words

    @torch.no_grad()
    def _validate(self) -> tuple[float, float]:
        data = self._validation
        logits = torch.empty(len(data.labels), self._forward.config.num_labels).double()
        for rows, tokens in by_length(data.tokens):
            logits[rows] = self._forward(tokens.to(self._device)).cpu().double()
        losses = functional.cross_entropy(logits, data.labels, reduction="none")
        # One minus the errors, so that no error gives exactly 1 however the weights round.
        errors = data.weights[logits.argmax(1) != data.labels].sum()
        return float(losses @ data.weights), 1 - float(errors)
