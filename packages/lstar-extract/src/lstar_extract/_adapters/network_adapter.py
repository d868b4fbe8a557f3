"""What the adapters of whole-word networks share: labels, limits, representation and head."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .._base.protocols import Floats, Head, Label, Word
from .encoding import Words
from .fingerprint import fingerprint_of
from .function import answer_around_empty
from .head import LastLayer
from .inference import evaluating, precision_notes
from .network import Network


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

    def fingerprint(self) -> str:
        """Return a digest of the weights as they are now, the encoding and the kind of answer.

        A cache of answers keeps it. It does not cover code, such as `forward` or `encode`.
        """
        network = self._network
        settings = network.encoding.identity(), network.columns, self._empty_label
        return fingerprint_of(type(self).__name__, network.module, network.readout, *settings)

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

    def _notes(self) -> list[str]:
        return precision_notes(self._network.module)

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
