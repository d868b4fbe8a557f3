"""Teacher-forced and free-running evaluation, in bounded memory."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from seq_models._base.data import Integers, Samples, SequenceData, check_data
from seq_models._base.errors import ModelError
from seq_models._base.seeding import seeded
from seq_models._inference.free_running import PIECE, run_free
from seq_models._models.modules import device_of, evaluating, logits_at
from seq_models._models.presets import is_built_in
from seq_models._ops.threads import Workers, workers

# The activations of a batch. A CPU is fastest while they stay near its cache.
_CPU_FLOATS = 1 << 24
_GPU_FLOATS = 1 << 29
# Decoding is bound by Python's overhead for each step, so it takes more rows at a time.
_DECODING_FACTOR = 4
# Taken for another module: a wide stream, and explicit attention with a few heads.
_OTHER_FLOATS_PER_TOKEN = 1024


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How a model did on a data set. The rates are NaN if there is no target.

    Attributes:
        predictions: [N, Q] classes; -1 where the position is -1.
        loss: the mean cross-entropy of a target, in nats.
        accuracy: the share of targets predicted.
        sequence_accuracy: among rows with a target, the share with no mistake.
    """

    predictions: NDArray[np.int64]
    loss: float
    accuracy: float
    sequence_accuracy: float


def evaluate(model: nn.Module, data: SequenceData, *, free_running: bool = False) -> Evaluation:
    """Predict every position of the data, on the model's device. The model is left as it was.

    Args:
        model: a built-in model, or any causal module that `train` takes.
        data: targets may be all -1, when only the predictions are wanted.
        free_running: feed the class predicted at position p as the token at p + 1 (class i is
            token i). Otherwise the model reads the data's own tokens.

    Raises:
        ModelError: for bad data, or data that does not fit the model.
    """
    return evaluate_samples(model, check_data(data, "data"), free_running=free_running)


def evaluate_samples(
    model: nn.Module, samples: Samples, *, free_running: bool = False
) -> Evaluation:
    """`evaluate`, for data that has been checked."""
    device = device_of(model)
    if is_built_in(model):
        samples.require_within(model.config.vocab_size, model.config.num_classes)
        if free_running and model.config.num_classes > model.config.vocab_size:
            raise ModelError("Running free feeds class i as token i, but there are more classes.")
    predictions = np.full(samples.positions.shape, -1, np.int64)
    losses = np.zeros(len(samples))
    differs = np.zeros(len(samples), bool)

    @torch.no_grad()
    def score(rows: Integers, *, free: bool) -> None:
        tokens, positions, targets = samples.batch(rows, device)
        logits = (run_free if free else logits_at)(model, tokens, positions).float()
        if int(targets.max()) >= logits.shape[-1]:
            samples.require_within(None, logits.shape[-1])
        classes = logits.argmax(dim=-1).masked_fill(positions < 0, -1)
        loss = F.cross_entropy(logits.mT, targets, ignore_index=-1, reduction="none")
        predictions[rows], losses[rows] = classes.cpu().numpy(), loss.sum(dim=1).cpu().numpy()
        differs[rows] = _would_feed_otherwise(tokens, positions, classes).cpu().numpy()

    threaded = is_built_in(model) and device.type == "cpu"
    with (
        evaluating(model),
        nullcontext() if is_built_in(model) else seeded(0, device),
        workers() if threaded else nullcontext(Workers()) as pool,
    ):
        batches = _batches(model, samples, np.arange(len(samples)), free=False)
        list(pool.map(lambda rows: score(rows, free=False), list(batches)))
        if free_running:
            # A row whose predictions are the tokens that it was given has run free already.
            batches = _batches(model, samples, np.flatnonzero(differs), free=True)
            list(pool.map(lambda rows: score(rows, free=True), list(batches)))
    return _summary(predictions, losses, samples.targets)


def _would_feed_otherwise(tokens: Tensor, positions: Tensor, classes: Tensor) -> Tensor:
    """[B]: whether a prediction that a later one reads differs from the token in its place."""
    read = (positions >= 0) & (positions < positions.amax(dim=1, keepdim=True))
    given = tokens.gather(1, (positions + 1) * read)
    return (read & (given != classes)).any(dim=1)


def _batches(
    model: nn.Module, samples: Samples, rows: Integers, *, free: bool
) -> Iterator[Integers]:
    """Rows of like length, as many at a time as fit."""
    floats = _CPU_FLOATS if device_of(model).type == "cpu" else _GPU_FLOATS
    rows = rows[np.argsort(-samples.needed[rows], kind="stable")]
    while len(rows):
        length = int(samples.needed[rows[0]])
        if not is_built_in(model):
            size = floats // (length * (_OTHER_FLOATS_PER_TOKEN + length))
        elif free:
            kept = length * (model._floats_cached_per_token() + model.config.num_classes)
            passing = min(length, PIECE) * model._floats_per_token(length, training=False)
            size = _DECODING_FACTOR * floats // (kept + passing)
        else:
            size = floats // (length * model._floats_per_token(length, training=False))
        batch, rows = np.split(rows, [max(1, size)])
        yield batch


def _summary(
    predictions: NDArray[np.int64], losses: NDArray[np.float64], targets: Integers
) -> Evaluation:
    scored = targets >= 0
    count = int(scored.sum())
    if not count:
        return Evaluation(predictions, np.nan, np.nan, np.nan)
    wrong = scored & (predictions != targets)
    whole = ~wrong.any(axis=1)[scored.any(axis=1)]
    accuracy = (count - int(wrong.sum())) / count
    return Evaluation(predictions, float(losses.sum()) / count, accuracy, float(whole.mean()))
