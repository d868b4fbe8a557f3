"""Lines 8 to 10 of Algorithm 1: each epoch is a pass on L_D, then a pass on L_Rep.

L_D is the cross-entropy between the model's label and the frozen head on the surrogate's final
state. L_Rep is alpha times the L1 distance between that state and the model's representation.
Both are averaged over a batch, and one AdamW takes the steps of both. Each gradient is clipped
before alpha weighs it, or clipping would undo alpha.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Literal

import numpy as np

from ..._adapters.encoding import TableEncoding
from ..._base.codes import Ints
from ..._base.errors import ExtractionError, require_count
from ..._base.protocols import Floats, Head, Word
from .network import CELLS, Array, Distilled, Network, logits_of

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON, _WEIGHT_DECAY = 0.9, 0.999, 1e-8, 0.01
Slope = Callable[[Ints, Array], Array]
"""From the places [B] of some training words and their State(x) [B, R] to a loss's gradient."""

_WIDEST_COPY, _NARROW_WIDTH = 128, 64
# Words are sorted by length within this many batches: short loops, and still some mixing.
_BATCHES_SORTED_TOGETHER = 8
# The paper's words are balanced. A rare class is repeated up to this part of the commonest one.
_RAREST = 1 / 5
_MOST_REPEATS = 100


@dataclass(frozen=True, kw_only=True)
class Distillation:
    """How the surrogate is trained.

    Attributes:
        cell: The recurrent layer: "rnn", "lstm" or "gru".
        align: Whether each epoch's cross-entropy pass is followed by a pass that pulls the
            surrogate's final state towards the model's representation, in L1 distance.
        alpha: The weight of that distance.
        width: The hidden units. By default as many as the representation has, or 64 where it
            has more than 128.
        epochs: The most epochs.
        settle: Stop once the surrogate has given every training word the model's label for this
            many epochs in a row. None trains for all `epochs`.
        batch_size: The words in an update. The paper uses 1.
        learning_rate: AdamW's rate. The paper uses 0.001.
        clip: The largest norm of either loss's gradient. The paper names none, which is None.
    """

    cell: Literal["rnn", "lstm", "gru"] = "rnn"
    align: bool = True
    alpha: float = 1.0
    width: int | None = None
    epochs: int = 200
    settle: int | None = 5
    batch_size: int = 32
    learning_rate: float = 3e-3
    clip: float | None = 1.0

    def __post_init__(self) -> None:
        if self.cell not in ("rnn", "lstm", "gru"):
            raise ExtractionError(f"cell must be 'rnn', 'lstm' or 'gru', not {self.cell!r}.")
        if not isinstance(self.align, bool):
            raise ExtractionError(f"align must be True or False, not {self.align!r}.")
        for name in ["alpha", "learning_rate"] + ["clip"] * (self.clip is not None):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 < float(value) < math.inf:
                hint = " To train without alignment, set align=False." * (name == "alpha")
                raise ExtractionError(f"{name} must be a positive number, not {value!r}.{hint}")
        require_count("epochs", self.epochs, 1)
        require_count("batch_size", self.batch_size, 1)
        for name in ("width", "settle"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), 1)


class AdamW:
    """Loshchilov and Hutter (2019), with torch's default constants. Updates `values` in place."""

    def __init__(self, values: Array, rate: float) -> None:
        self._values, self._rate = values, rate
        self._mean, self._square = np.zeros_like(values), np.zeros_like(values)
        self._steps = 0

    def step(self, gradient: Array) -> None:
        self._steps += 1
        self._mean += (1 - _MEAN_DECAY) * (gradient - self._mean)
        self._square += (1 - _SQUARE_DECAY) * (gradient * gradient - self._square)
        spread = np.sqrt(self._square / (1 - _SQUARE_DECAY**self._steps)) + _EPSILON
        self._values *= 1 - self._rate * _WEIGHT_DECAY
        self._values -= self._rate / (1 - _MEAN_DECAY**self._steps) * self._mean / spread


def distil(
    alphabet: Sequence[str],
    words: Sequence[Word],
    representations: Floats,
    head: Head,
    settings: Distillation,
    *,
    seed: int,
    keep_going: Callable[[], bool],
) -> Distilled:
    """Train a surrogate on N > 0 words and the model's representations of them, [N, R].

    Returns it as it was after the last of the epochs that agree best with the model's labels on
    those words. `keep_going` is asked before every update, and ends the training with False.
    """
    training = Training(TableEncoding(alphabet)(words), representations, head, settings)
    rng, size = np.random.default_rng(seed), representations.shape[1]
    width = settings.width or (size if size <= _WIDEST_COPY else _NARROW_WIDTH)
    # A tanh state cannot reach a ReLU output, nor one of another size. The empty word is left
    # out of this because its vector may be an adapter's stand-in.
    reachable = width == size and (np.abs(representations[list(map(bool, words))]) <= 1).all()
    network = Network(CELLS[settings.cell], len(alphabet), width, None if reachable else size, rng)
    training.run(network, rng, keep_going)
    return Distilled(network, alphabet, head)


class Training:
    """The words as rows of symbol indices, with what the model made of them."""

    def __init__(
        self, rows: list[list[int]], representations: Floats, head: Head, settings: Distillation
    ) -> None:
        self._targets, self._head, self._settings = representations, head, settings
        self._classes = logits_of(head, representations).argmax(axis=1)
        counts = np.bincount(self._classes)
        repeats = (_RAREST * counts.max() / counts[self._classes]).clip(1, _MOST_REPEATS)
        self._epoch = np.repeat(np.arange(len(rows)), repeats.astype(np.intp))
        self._lengths = np.array([len(row) for row in rows], np.intp)
        self._starts = np.cumsum(self._lengths) - self._lengths
        self._symbols = np.array([symbol for row in rows for symbol in row], np.intp)

    def run(
        self, network: Network, rng: np.random.Generator, keep_going: Callable[[], bool]
    ) -> None:
        settings = self._settings
        optimizer = AdamW(network.values, settings.learning_rate)
        losses: list[tuple[Slope, float]] = [(self.label_slope, 1.0)]
        if settings.align:
            losses.append((self.distance_slope, settings.alpha))

        def finish_pass(slope: Slope, weight: float) -> bool:
            for places in self._batches(rng):
                if not keep_going():
                    return False
                gradient = network.gradient(*self._words(places), partial(slope, places))
                excess = float(np.linalg.norm(gradient)) / (settings.clip or np.inf)
                optimizer.step(gradient * (weight / max(1.0, excess)))
            return True

        best, best_rate, perfect = network.values, 0.0, 0
        for _ in range(settings.epochs):
            if not all(finish_pass(*loss) for loss in losses):
                break
            rate = self._agreement(network)
            if rate >= best_rate:
                best, best_rate = network.values.copy(), rate
            perfect = perfect + 1 if rate == 1 else 0
            if perfect == settings.settle:
                break
        network.values[:] = best

    def label_slope(self, places: Ints, states: Array) -> Array:
        logits = logits_of(self._head, states)
        errors = np.exp(logits - logits.max(axis=1, keepdims=True))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(len(places)), self._classes[places]] -= 1
        return np.asarray(errors @ self._head.weight / len(places))

    def distance_slope(self, places: Ints, states: Array) -> Array:
        return np.asarray(np.sign(states - self._targets[places]) / len(places))

    def _batches(self, rng: np.random.Generator) -> Iterator[Ints]:
        """The places of each batch's words, longest first."""
        size, order = self._settings.batch_size, rng.permutation(self._epoch)
        pools = np.arange(len(order)) // (size * _BATCHES_SORTED_TOGETHER)
        order = order[np.lexsort((-self._lengths[order], pools))]
        return (order[i : i + size] for i in rng.permutation(np.arange(0, len(order), size)))

    def _words(self, places: Ints) -> tuple[Ints, Ints]:
        """Tokens [B, T] and lengths [B]. Past a word's end come symbols that are never read."""
        lengths = self._lengths[places]
        positions = self._starts[places, None] + np.arange(lengths[0])
        return self._symbols.take(positions, mode="clip"), lengths

    def _agreement(self, network: Network) -> float:
        order, hits = np.argsort(-self._lengths), 0
        for places in np.array_split(order, -(-len(order) // 512)):
            states = network.represent(network.read(*self._words(places)))
            hits += (logits_of(self._head, states).argmax(axis=1) == self._classes[places]).sum()
        return hits / len(order)
