"""Labelled words as the trainer takes them, and which of them a classifier sees at each step."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from seq_models._base.data import Samples
from seq_models._base.errors import ModelError
from seq_models._training.curriculum import Sampler
from seq_models.hf._vocabulary import PAD, Vocabulary

_SCORED_TOKENS = 4096  # per batch without gradients; larger batches fall out of the cache
# Words are sorted by length within pools of this many batches. That removes most padding, yet a
# batch still mixes neighbouring lengths.
_POOL = 4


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


def prepare(name: str, data: HasLabelledWords, vocabulary: Vocabulary, classes: int) -> Samples:
    """Check and encode the user's argument called `name`. A word's target is at its last token."""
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
    lengths, targets = _lengths(tokens), labels.astype(np.int64)[:, None]
    shares = weights / weights.sum()
    return Samples(tokens.numpy(), lengths[:, None] - 1, targets, lengths, name, weights=shares)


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


class ByWeight(Sampler):
    """Each word comes as often as it weighs, in batches of like length.

    Repeating a heavy word has the expected gradient of scaling its loss, with less variance, and
    clipping cannot undo it.
    """

    def __init__(self, data: Samples, words: int, batch_size: int) -> None:
        super().__init__(data, 0, batch_size)
        self._weights = np.asarray(data.weights)
        self.words, self.batch_size = words, min(batch_size, words)
        self.steps_per_epoch = math.ceil(words / batch_size)

    def draw(self, seed: int, epoch: int) -> NDArray[np.int64]:
        rng = np.random.default_rng([seed, epoch])
        keys = np.random.default_rng(rng.integers(2**63))
        order = self._resample(rng)
        pools = np.arange(self.words) // (_POOL * self.batch_size)
        rows = np.full((self.steps_per_epoch, self.batch_size), -1)
        rows.flat[: self.words] = order[np.lexsort((self._first.needed[order], pools))]
        return np.stack([rows[rng.permutation(len(rows))], keys.integers(2**63, size=rows.shape)])

    def sizes(self, seed: int, epoch: int) -> NDArray[np.int64]:
        """The words in each batch of an epoch."""
        if self.words % self.batch_size == 0:
            return np.full(self.steps_per_epoch, self.batch_size)
        return np.asarray((self.draw(seed, epoch)[0] >= 0).sum(axis=1))

    def _resample(self, rng: np.random.Generator) -> NDArray[np.intp]:
        """Systematic resampling: row i comes words * weights[i] times, rounded up or down."""
        order = rng.permutation(np.flatnonzero(self._weights))
        marks = (np.arange(self.words) + rng.random()) / self.words
        bounds = self._weights[order].cumsum()[:-1]
        return rng.permutation(order[np.searchsorted(bounds, marks, "right")])
