"""What the adapters of whole-word networks share: encode, batch, run, read out.

Shapes: B words of a batch, T tokens, C classes, D features of the representation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .._base.errors import ExtractionError
from .._base.protocols import Floats, Head, Label, Word
from .batching import Batch, Padding, batches_by_length
from .encoding import Encoding, Words
from .function import answer_around_empty
from .head import LastLayer
from .inference import device_of, evaluating, tokens_per_batch
from .readout import Readout

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True, kw_only=True)
class Network:
    """`forward` takes tokens [B, T] and lengths [B] to a row for each word, [B, C] or [B]."""

    module: nn.Module
    encoding: Encoding
    forward: Callable[[Tensor, Tensor], Tensor]
    readout: Readout
    padding: Padding | None
    max_tokens: int | None
    vocabulary_size: int | None = None
    columns: Sequence[int] | None = None
    """The outputs of the module's last layer that `forward` keeps, if not all."""

    def run(self, rows: Sequence[Sequence[int]]) -> Iterator[tuple[Batch, Tensor]]:
        """Yield each batch of these token rows with its output. Call it under `evaluating`."""
        import torch

        device = device_of(self.module)
        for batch in batches_by_length(rows, tokens_per_batch(device), self.padding):
            self._check(batch)
            tokens = torch.from_numpy(batch.tokens).to(device)
            yield batch, self.forward(tokens, torch.from_numpy(batch.lengths))

    def _check(self, batch: Batch) -> None:
        if self.max_tokens is not None and batch.lengths[0] > self.max_tokens:
            raise ExtractionError(
                f"A word encodes to {batch.lengths[0]} tokens, and the model takes "
                f"{self.max_tokens} at most. Keep to the length that longest_word gives."
            )
        if self.vocabulary_size is not None:
            foreign = batch.tokens[(batch.tokens < 0) | (batch.tokens >= self.vocabulary_size)]
            if foreign.size:
                raise ExtractionError(
                    f"The token id {foreign[0]} is not among the model's {self.vocabulary_size}. "
                    "Give the tokenizer or encoding that the model was trained with."
                )


class NetworkAdapter:
    """Labels, longest input, representation and head of a `Network`. Adapters only build one."""

    def __init__(self, network: Network, empty_label: Label | None) -> None:
        self._network = network
        self._empty_label = None if empty_label is None else network.readout.named(empty_label)

    def __call__(self, words: Words, /) -> list[Label]:
        """Return one label for each word.

        Raises:
            ExtractionError: For a symbol that the model cannot read, a word that is too long,
                and an output of the wrong shape or with NaN.
        """
        return answer_around_empty(self._label, words, self._empty_label)

    def longest_word(self, alphabet: Sequence[str], /) -> int | None:
        """Return a length up to which every word fits the model, or None if all do.

        Raises:
            ExtractionError: If a symbol encodes to unknown, special or no tokens, or to the same
                ones as another symbol.
        """
        fixed, each = self._network.encoding.measure(alphabet)
        limit = self._network.max_tokens
        return None if limit is None else max(0, (limit - fixed) // each)

    def describe(self, word: Sequence[str], /) -> str:
        """Return the model's input for this word as a line of text, to check it by eye."""
        return self._network.encoding.describe(word)

    def represent(self, words: Words, /) -> Floats:
        """Return the input of the model's last linear layer for each of N words, [N, D].

        With `empty_label`, the empty word gets a small vector that the head gives that label.

        Raises:
            ExtractionError: If the model's scores are not the output of a linear layer.
        """
        layer = self._last_layer
        stand_in = None if self._empty_label is None else layer.example_of(self._empty_label)
        vectors = answer_around_empty(layer.inputs, words, stand_in)
        return np.array(vectors, np.float32).reshape(len(words), layer.width)

    def head(self) -> Head:
        """Return a copy of the last linear layer, checked to give the model's own scores.

        Raises:
            ExtractionError: If it does not give them.
        """
        return self._last_layer.head()

    def _label(self, words: list[Word]) -> list[Label]:
        labels: dict[int, Label] = {}
        with evaluating(self._network.module):
            for batch, rows in self._network.run(self._network.encoding(words)):
                index = batch.index.tolist()
                found = self._network.readout(rows, [words[i] for i in index])
                labels.update(zip(index, found, strict=True))
        return [labels[i] for i in range(len(words))]

    @cached_property
    def _last_layer(self) -> LastLayer:
        return LastLayer(self._network)
