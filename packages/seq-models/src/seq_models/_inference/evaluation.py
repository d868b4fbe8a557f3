"""Teacher-forced and free-running evaluation, in bounded memory."""

import math
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from seq_models._base.data import Integers, Samples, SequenceData, samples_of
from seq_models._base.errors import ModelError, NotFinite
from seq_models._base.losses import score, total_variation
from seq_models._base.names import names_of, numbers
from seq_models._base.seeding import seeded
from seq_models._inference.free_running import PIECE, run_free
from seq_models._inference.stacked import is_all_ours
from seq_models._models.modules import device_of, evaluating, logits_at
from seq_models._models.presets import is_built_in
from seq_models._ops.streams import on_device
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
        accuracy: the share of targets predicted. Against a distribution, any of its likeliest
            classes is right.
        sequence_accuracy: among rows with a target, the share with no mistake.
        tvd: the mean total variation distance between a target and the predicted distribution.
        probabilities: [N, Q, classes] if they were asked for; 0 where the position is -1.
    """

    predictions: NDArray[np.int64]
    loss: float
    accuracy: float
    sequence_accuracy: float
    tvd: float = math.nan
    probabilities: NDArray[np.float32] | None = None


def evaluate(
    model: nn.Module, data: SequenceData, *, free_running: bool = False, probabilities: bool = False
) -> Evaluation:
    """Predict every position of the data, on the model's device. The model is left as it was.

    If the model's training data and this data both name their tokens or classes, they are matched
    by name. Predictions are in the data's numbering, where the model's other classes come last.

    Args:
        model: a built-in model, or any causal module that `train` takes.
        data: targets may be all -1, when only the predictions are wanted.
        free_running: feed the class predicted at position p as the token at p + 1 (class i is
            token i). Otherwise the model reads the data's own tokens.
        probabilities: also return the predicted distributions.

    Raises:
        ModelError: for bad data, data that does not fit the model, or weights or logits that are
            NaN.
    """
    samples = samples_of(data, "data")
    with on_device(device_of(model)):
        require_numbers(model)
        found = evaluate_samples(
            model, for_model(samples, model), free_running=free_running, probabilities=probabilities
        )
    return for_data(found, samples, model)


def for_model(samples: Samples, model: nn.Module) -> Samples:
    """The samples in the model's numbering."""
    names = names_of(model)
    if is_built_in(model) and not names.tokens:
        _warn_of_other_size(len(samples.names.tokens), model.config.vocab_size)
    return samples.translated(names)


def require_numbers(model: nn.Module) -> None:
    """Refuse a model that has diverged."""
    weights = {name: p for name, p in model.named_parameters() if not is_lazy(p)}
    for name, parameter in weights.items():
        if parameter.isnan().any():
            raise NotFinite(
                f"The model's weight {name!r} holds NaN, so no score of it would mean anything. "
                "Train it again with a lower learning rate."
            )


def for_data(found: Evaluation, samples: Samples, model: nn.Module) -> Evaluation:
    """The model's predictions in the samples' numbering."""
    own, known = samples.names.classes, names_of(model).classes
    if not (own and known) or own == known:
        return found
    return _renumbered(found, numbers(known, own), len({*own, *known}))


def _warn_of_other_size(named: int, vocab_size: int) -> None:
    if named and named != vocab_size:
        warnings.warn(
            f"The data's vocabulary has {named} tokens and the model's has {vocab_size}. The model "
            "does not name its tokens, so the two cannot be matched. If it was trained with "
            "another vocabulary, make the data with that one: these scores are then wrong.",
            stacklevel=4,
        )


def _renumbered(found: Evaluation, new: NDArray[np.int64], size: int) -> Evaluation:
    """Class i becomes new[i], below `size`. The model's classes without a name follow those."""
    shares = found.probabilities
    unnamed = (found.predictions.max() + 1 if shares is None else shares.shape[2]) - len(new)
    new = np.append(new, size + np.arange(unnamed))
    if shares is not None:
        moves = new[: shares.shape[2], None] == np.arange(size + max(0, unnamed))
        shares = shares @ moves.astype(np.float32)
    return replace(found, predictions=np.append(new, -1)[found.predictions], probabilities=shares)


def evaluate_samples(
    model: nn.Module, samples: Samples, *, free_running: bool = False, probabilities: bool = False
) -> Evaluation:
    """`evaluate`, for data that has been checked and is in the model's numbering."""
    device = device_of(model)
    if is_built_in(model):
        samples.require_within(model.config.vocab_size, model.config.num_classes)
        if free_running and model.config.num_classes > model.config.vocab_size:
            raise ModelError("Running free feeds class i as token i, but there are more classes.")
    predictions = np.full(samples.positions.shape, -1, np.int64)
    sums = np.zeros((len(samples), 3))  # of each row: the loss, the hits and the distance
    differs = np.zeros(len(samples), bool)
    shares: dict[int, NDArray[np.float32]] = {}

    @torch.no_grad()
    def predict(rows: Integers, *, free: bool) -> None:
        tokens, positions, targets = samples.batch(rows, device)
        logits = (run_free if free else logits_at)(model, tokens, positions).float()
        if (targets.shape[2] if targets.ndim == 3 else int(targets.max()) + 1) > logits.shape[2]:
            samples.require_within(None, logits.shape[2])
        classes, predicted, of_rows = judged(logits, positions, targets)
        sums[rows] = of_rows.cpu().numpy()
        predictions[rows] = classes.cpu().numpy()
        differs[rows] = _would_feed_otherwise(tokens, positions, classes).cpu().numpy()
        if probabilities:
            shares.update(zip(rows.tolist(), predicted.cpu().numpy(), strict=True))

    threaded = is_all_ours(model) and device.type == "cpu"
    with (
        evaluating(model),
        nullcontext() if is_all_ours(model) else seeded(0, device),
        workers() if threaded else nullcontext(Workers()) as pool,
    ):
        batches = _batches(model, samples, np.arange(len(samples)), free=False)
        list(pool.map(lambda rows: predict(rows, free=False), list(batches)))
        if free_running:
            # A row whose predictions are the tokens that it was given has run free already.
            batches = _batches(model, samples, np.flatnonzero(differs), free=True)
            list(pool.map(lambda rows: predict(rows, free=True), list(batches)))
    found = summary(predictions, sums, (samples.targets >= 0).sum(axis=1))
    if not probabilities:
        return found
    return replace(found, probabilities=np.stack([shares[row] for row in range(len(samples))]))


def loss_and_accuracy(model: nn.Module, samples: Samples) -> tuple[float, float]:
    """Both are NaN for a model that has diverged."""
    try:
        found = evaluate_samples(model, samples)
    except NotFinite:
        return math.nan, math.nan
    return found.loss, found.accuracy


def judged(logits: Tensor, positions: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Logits [B, Q, classes] -> classes, distributions, and each row's loss, hits and distance."""
    classes = logits.argmax(dim=-1).masked_fill(positions < 0, -1)
    predicted = logits.softmax(dim=-1).masked_fill(positions[..., None] < 0, 0.0)
    # NaN wherever a prediction is, whether or not it has a target.
    distances = total_variation(predicted, targets) + 0 * predicted.sum(dim=-1)
    parts = (*score(logits, targets), distances)
    return classes, predicted, torch.stack([part.sum(dim=1) for part in parts], dim=1)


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
        elif free and is_all_ours(model):
            kept = length * (model._floats_cached_per_token() + model.config.num_classes)
            passing = min(length, PIECE) * model._floats_per_token(length, training=False)
            size = _DECODING_FACTOR * floats // (kept + passing)
        else:
            size = floats // (length * model._floats_per_token(length, training=False))
        batch, rows = np.split(rows, [max(1, size)])
        yield batch


def summary(
    predictions: NDArray[np.int64], sums: NDArray[np.float64], counts: Integers
) -> Evaluation:
    if len(rows := np.flatnonzero(np.isnan(sums[:, 2]))):
        raise NotFinite(
            f"The model's logits for row {rows[0]} are NaN or infinite, so its predictions mean "
            "nothing. Look for a diverged weight, an overflow or a fully masked row."
        )
    if not counts.any():
        return Evaluation(predictions, np.nan, np.nan, np.nan)
    loss, accuracy, distance = (float(column.sum() / counts.sum()) for column in sums.T)
    whole = (sums[:, 1] == counts)[counts > 0]
    return Evaluation(predictions, loss, accuracy, float(whole.mean()), distance)
