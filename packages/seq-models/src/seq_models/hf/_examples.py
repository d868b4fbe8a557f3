"""Labelled words as tensors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from seq_models._base.data import Samples
from seq_models._base.errors import ModelError
from seq_models.hf._vocabulary import PAD, Vocabulary

_SCORED_TOKENS = 4096  # per batch without gradients; larger batches fall out of the cache


class LabelledWords(NamedTuple):
    """N words, their N classes (Boolean, or integers from 0) and optionally N weights."""

    words: Sequence[Sequence[str]]
    labels: ArrayLike
    weights: ArrayLike | None = None


class HasLabelledWords(Protocol):
    """Anything with the fields of LabelledWords. `weights` is read where it exists."""

    @property
    def words(self) -> Sequence[Sequence[str]]: ...
    @property
    def labels(self) -> ArrayLike: ...


@dataclass(frozen=True)
class Examples:
    """tokens [N, T], labels [N], and weights [N] that sum to 1."""

    tokens: Tensor
    labels: Tensor
    weights: Tensor

    def samples(self, name: str) -> Samples:
        """As the trainer takes them: one target for each word, at its last token."""
        lengths = _lengths(self.tokens)
        last, labels = lengths[:, None] - 1, self.labels.numpy()[:, None]
        return Samples(self.tokens.numpy(), last, labels, lengths, name)


def prepare(name: str, data: HasLabelledWords, vocabulary: Vocabulary, classes: int) -> Examples:
    """Check and encode the user's argument called `name`."""
    if not (hasattr(data, "words") and hasattr(data, "labels")):
        raise ModelError(f"{name} needs .words and .labels: pass LabelledWords(words, labels).")
    tokens = vocabulary.encode(data.words, f"{name}.words")
    if not len(tokens):
        raise ModelError(f"{name} has no words.")
    given = getattr(data, "weights", None)
    labels = _column(f"{name}.labels", data.labels, len(tokens))
    weights = (
        np.ones(len(tokens)) if given is None else _column(f"{name}.weights", given, len(tokens))
    )
    strays = np.flatnonzero(~np.isin(labels, np.arange(classes)))
    if len(strays):
        raise ModelError(
            f"{name}.labels[{strays[0]}] is {labels[strays[0]]:g}, and the classes are 0 to "
            f"{classes - 1}. For more classes, set ClassifierConfig(num_labels=...)."
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise ModelError(f"{name}.weights must be finite, not negative, and not all zero.")
    shares = torch.from_numpy(weights / weights.sum())
    return Examples(tokens, torch.from_numpy(labels).long(), shares)


def by_length(tokens: Tensor) -> Iterator[tuple[NDArray[np.intp], Tensor]]:
    """Every row once, in batches without padding: their row numbers and their tokens."""
    lengths = _lengths(tokens)
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        step = max(1, _SCORED_TOKENS // length)
        for start in range(0, len(rows), step):
            yield rows[start : start + step], tokens[rows[start : start + step], :length]


def _lengths(tokens: Tensor) -> NDArray[np.int64]:
    return (tokens != PAD).sum(1).numpy()


def _column(name: str, values: ArrayLike, size: int) -> NDArray[np.float64]:
    column = np.asarray(values)
    if column.dtype.kind not in "biuf" or column.shape != (size,):
        raise ModelError(
            f"{name} must be {size} numbers, one per word, not {column.dtype} values of shape "
            f"{column.shape}."
        )
    return column.astype(np.float64)
