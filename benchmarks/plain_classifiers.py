"""The extraction paper's BERTs, and a plain loop over transformers that trains one of them."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from transformers import get_linear_schedule_with_warmup

from icl_data import WordSplits, make_words
from seq_models.hf import (
    ClassifierConfig,
    ClassifierRun,
    ClassifierTraining,
    build_classifier,
)

_VALIDATION_BATCH = 256

Batch = dict[str, torch.Tensor]


@cache
def _words(language: str, per_length: int) -> WordSplits:
    return make_words(language, per_length=per_length)


def paper_run(
    language: str,
    settings: ClassifierTraining,
    seed: int = 0,
    *,
    per_length: int = 1000,
    architecture: str = "bert",
    dropout: float = 0.0,
) -> ClassifierRun:
    """With the words and the model of the extraction studies."""
    data = _words(language, per_length)
    longest = int(data.train.lengths.max())
    config = ClassifierConfig(max_length=2 * longest + 20, init_scale=0.15, dropout=dropout)
    classifier = build_classifier(architecture, data.language.alphabet, config, seed=seed)
    return ClassifierRun(
        classifier, data.train, data.seen_lengths("validation"), settings, seed=seed
    )


@contextmanager
def fused_on_the_cpu() -> Iterator[None]:
    """`train_classifiers` then takes the GPU's step on the CPU."""
    with patch("seq_models._training.grouping.fuses", return_value=True):
        yield


class PlainLoop:
    """Fused AdamW, clipping, the schedule and a validation, with no read of a loss in between.

    All that can be done beforehand is: an epoch's batches are drawn by weight, sorted by length,
    tokenised and put on the device.
    """

    def __init__(
        self, run: ClassifierRun, device: torch.device, precision: str = "float32"
    ) -> None:
        settings = run.settings or ClassifierTraining()
        self._run, self._device, self._bf16 = run, device, precision == "bf16"
        self._model: Any = run.classifier.model
        self._weights = list(self._model.to(device).parameters())
        count = settings.words_per_epoch or len(run.train.words)
        shares = getattr(run.train, "weights", None)
        drawn = random.Random(0).choices(range(len(run.train.words)), shares, k=count)
        self._train = self._batches(run.train, drawn, settings.batch_size)
        random.Random(0).shuffle(self._train)
        every = range(len(run.validation.words))
        self._validation = self._batches(run.validation, every, _VALIDATION_BATCH)
        self._optimizer = torch.optim.AdamW(self._weights, settings.lr, fused=True)
        self._schedule = get_linear_schedule_with_warmup(  # type: ignore[no-untyped-call]
            self._optimizer, settings.warmup_steps, settings.epochs * len(self._train)
        )

    def epoch(self) -> float:
        """Returns the validation accuracy."""
        self._model.train()
        for batch in self._train:
            with torch.autocast(self._device.type, torch.bfloat16, self._bf16):
                loss = self._model(**batch).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=True)
            self._optimizer.step()
            self._schedule.step()
            self._optimizer.zero_grad()
        self._model.eval()
        with torch.no_grad():
            hits = [self._model(**it).logits.argmax(1) == it["labels"] for it in self._validation]
        return float(torch.cat(hits).float().mean())

    def _batches(self, data: Any, rows: Sequence[int], size: int) -> list[Batch]:
        classifier, batches = self._run.classifier, []
        ordered = sorted(rows, key=lambda row: len(data.words[row]))
        for start in range(0, len(ordered), size):
            own = ordered[start : start + size]
            texts = [classifier.separator.join(data.words[row]) for row in own]
            batch = dict(classifier.tokenizer(texts, padding=True, return_tensors="pt"))
            batch["labels"] = torch.from_numpy(np.asarray(data.labels)[own]).long()
            batches.append({name: part.to(self._device) for name, part in batch.items()})
        return batches
