"""Teacher-forced and free-running evaluation, in bounded memory."""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from seq_models._base.data import Samples, SequenceData, samples_of
from seq_models._base.errors import ModelError
from seq_models._base.losses import score, total_variation
from seq_models._base.names import names_of, numbers
from seq_models._inference.stacked import Alone, Stack, Table, flatten, in_passes, is_all_ours
from seq_models._models.base import RunModel
from seq_models._models.cache import Cache
from seq_models._models.modules import device_of, logits_at
from seq_models._models.presets import is_built_in
from seq_models._ops.streams import on_device

# The most tokens that a built-in model reads at once when it runs free, which bounds its memory.
PIECE = 1024
# Decoding is bound by Python's overhead for each step, so it takes more rows at a time.
_DECODING_FACTOR = 4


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
    return evaluate_many([model], data, free_running=free_running, probabilities=probabilities)[0]


def evaluate_many(
    models: Sequence[nn.Module],
    data: SequenceData,
    *,
    free_running: bool = False,
    probabilities: bool = False,
) -> list[Evaluation]:
    """`evaluate` for each model, in order. On a GPU, built-in models of one config share each pass.

    The models may be of any mix of kinds and devices. Those that run free go one by one.

    Raises:
        ModelError: for bad data, data that does not fit a model, or weights or logits that are NaN.
    """
    if not isinstance(models, Sequence):
        raise ModelError("models must be a list of models. For one model, use evaluate.")
    samples = samples_of(data, "data")
    alike = defaultdict[object, list[int]](list)
    for index, model in enumerate(models):
        device = device_of(model)
        _require_usable(model, samples, free_running)
        # A CPU gains nothing from wide operators.
        wide = all(p.is_cuda and p.dtype == torch.float32 for p in model.parameters())
        shares = wide and is_all_ours(model) and not free_running
        alike[(Stack.shape(model), names_of(model), device) if shares else index].append(index)
    found: dict[int, Evaluation] = {}
    for indices in alike.values():
        some = [models[index] for index in indices]
        names = names_of(some[0])
        own = samples.translated(names)
        with on_device(device_of(some[0])):
            of_models = _predict(some, own, probabilities)
            # A row whose predictions are the tokens that it was given has run free already.
            if free_running and len(rows := _fed_otherwise(own, of_models[0][0])):
                (free,) = _predict(some, own.subset(rows), probabilities, _RunningFree)
                for whole, part in zip(of_models[0], free, strict=True):
                    whole[rows] = part
        for index, arrays in zip(indices, of_models, strict=True):
            found[index] = _renumbered(_summary(own, *arrays), names.classes, samples.names.classes)
    return [found[index] for index in range(len(models))]


def _require_usable(model: nn.Module, samples: Samples, free_running: bool) -> None:
    for name, parameter in model.named_parameters():
        if not is_lazy(parameter) and parameter.isnan().any():
            raise ModelError(
                f"The model's weight {name!r} holds NaN, so no score of it would mean anything. "
                "Train it again with a lower learning rate."
            )
    if not is_built_in(model):
        return
    named, size = len(samples.names.tokens), model.config.vocab_size
    if free_running and model.config.num_classes > size:
        raise ModelError("Running free feeds class i as token i, but there are more classes.")
    if named not in (0, size) and not names_of(model).tokens:
        warnings.warn(
            f"The data's vocabulary has {named} tokens and the model's has {size}. The model "
            "does not name its tokens, so the two cannot be matched. If it was trained with "
            "another vocabulary, make the data with that one: these scores are then wrong.",
            stacklevel=3,
        )


def _predict(
    models: list[nn.Module], samples: Samples, probabilities: bool, alone: type[Alone] = Alone
) -> list[list[NDArray[Any]]]:
    """For each model: classes; each row's loss, hits and distance; and perhaps distributions."""
    if is_built_in(first := models[0]):
        samples.require_within(first.config.vocab_size, first.config.num_classes)
    given = samples.distributions
    needed = int(samples.targets.max()) + 1 if given is None else given.shape[2]

    def keep(logits: Tensor, positions: Tensor, targets: Tensor) -> list[Tensor]:
        if needed > logits.shape[2]:
            samples.require_within(None, logits.shape[2])
        logits = logits.float()
        shares = logits.softmax(dim=-1).masked_fill(positions[..., None] < 0, 0.0)
        # NaN wherever a prediction is, whether or not it has a target.
        distances = total_variation(shares, targets) + 0 * shares.sum(dim=-1)
        sums = torch.stack([x.sum(dim=1) for x in (*score(logits, targets), distances)], dim=1)
        classes = logits.argmax(dim=-1).masked_fill(positions < 0, -1)
        return [classes, sums, shares] if probabilities else [classes, sums]

    if len(models) == 1:
        return in_passes(alone(models), Table([samples], device_of(first)), keep)
    try:
        flat = Stack.pack(models, [flatten(list(model.parameters())) for model in models])
        return in_passes(Stack(models, flat), Table([samples] * len(models), flat.device), keep)
    except torch.OutOfMemoryError:
        halves = models[: len(models) // 2], models[len(models) // 2 :]
    return [arrays for half in halves for arrays in _predict(half, samples, probabilities)]


def _summary(
    samples: Samples, classes: NDArray[Any], sums: NDArray[Any], shares: NDArray[Any] | None = None
) -> Evaluation:
    if len(rows := np.flatnonzero(np.isnan(sums[:, 2]))):
        raise ModelError(
            f"The model's logits for row {rows[0]} are NaN or infinite, so its predictions mean "
            "nothing. Look for a diverged weight, an overflow or a fully masked row."
        )
    counts = (samples.targets >= 0).sum(axis=1)
    if not counts.any():
        return Evaluation(classes, math.nan, math.nan, math.nan, math.nan, shares)
    loss, accuracy, distance = (float(x.sum(dtype=float) / counts.sum()) for x in sums.T)
    whole = (sums[:, 1] == counts)[counts > 0]
    return Evaluation(classes, loss, accuracy, float(whole.mean()), distance, shares)


def _renumbered(found: Evaluation, known: Sequence[str], own: Sequence[str]) -> Evaluation:
    """From the model's classes to the data's own. The model's classes without a name come last."""
    if not (own and known) or own == known:
        return found
    new, size, shares = numbers(known, own), len({*own, *known}), found.probabilities
    unnamed = (found.predictions.max() + 1 if shares is None else shares.shape[2]) - len(new)
    new = np.append(new, size + np.arange(unnamed))
    if shares is not None:
        moves = new[: shares.shape[2], None] == np.arange(size + max(0, unnamed))
        shares = shares @ moves.astype(np.float32)
    return replace(found, predictions=np.append(new, -1)[found.predictions], probabilities=shares)


def _fed_otherwise(samples: Samples, classes: NDArray[Any]) -> NDArray[np.intp]:
    """The rows in which a prediction that a later one reads differs from the token in its place."""
    positions = samples.positions.astype(np.int64)
    read = (positions >= 0) & (positions < positions.max(axis=1, keepdims=True))
    given = np.take_along_axis(samples.tokens, (positions + 1) * read, axis=1)
    return np.flatnonzero((read & (given != classes)).any(axis=1))


class _RunningFree(Alone):
    """The class predicted at position p becomes the token at p + 1."""

    def logits(self, tokens: Tensor, positions: Tensor, keys: Tensor | None = None) -> Tensor:
        if is_all_ours(self.model):
            return _decode(self.model, tokens[0], positions[0])[None]
        return _iterate(self.model, tokens[0], positions[0])[None]

    @staticmethod
    def floats(model: Any, length: int, *, training: bool, queries: int = 0) -> int:
        if not is_all_ours(model):
            return Alone.floats(model, length, training=False, queries=queries)
        kept = length * (model._floats_cached_per_token() + model.config.num_classes)
        passing = min(length, PIECE) * model._floats_per_token(length, training=False)
        return (kept + passing) // _DECODING_FACTOR


def _decode(model: RunModel, tokens: Tensor, positions: Tensor) -> Tensor:
    """Read each token once, stopping wherever some row has a prediction to make."""
    batch, length = tokens.shape
    # Rows are shifted against one another, so a spare column takes the -1 positions.
    scored = torch.zeros(batch, length + 1, dtype=torch.bool, device=tokens.device)
    scored.scatter_(1, positions % (length + 1), True)
    wanted = scored[:, :length].any(dim=0)
    wanted[PIECE - 1 :: PIECE] = True
    tokens = torch.cat([tokens, tokens[:, :1]], dim=1)
    logits = torch.zeros(batch, length, model.config.num_classes, device=tokens.device)
    cache = Cache()
    for stop in wanted.nonzero()[:, 0].tolist():
        piece = tokens[:, cache.length : stop + 1]
        last = torch.full((batch, 1), piece.shape[1] - 1, device=tokens.device)
        logits[:, stop] = model(piece, last, cache=cache)[:, 0]
        fed = logits[:, stop].argmax(dim=-1)
        tokens[:, stop + 1] = torch.where(scored[:, stop], fed, tokens[:, stop + 1])
    return logits.take_along_dim(positions.clamp(min=0)[..., None], dim=1)


def _iterate(model: nn.Module, tokens: Tensor, positions: Tensor) -> Tensor:
    """Feed all predictions back until none changes.

    For a causal model each pass settles at least one more position, so this takes at most Q
    passes, and few when mistakes do not spread.
    """
    batch, length = tokens.shape
    fed_at = torch.where(positions < 0, length, positions + 1)
    tokens = torch.cat([tokens, tokens[:, :1]], dim=1)
    logits = logits_at(model, tokens[:, :length].contiguous(), positions)
    rows = torch.arange(batch, device=tokens.device)
    for _ in range(positions.shape[1]):
        fed = tokens[rows].scatter(1, fed_at[rows], logits[rows].argmax(dim=-1))
        changed = (fed != tokens[rows])[:, :length].any(dim=1)
        tokens[rows] = fed
        rows = rows[changed]
        if not len(rows):
            break
        logits[rows] = logits_at(model, tokens[rows, :length].contiguous(), positions[rows])
    return logits
