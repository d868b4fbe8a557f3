"""A surrogate as a model in its own right: labels, steps and representations."""

from collections.abc import Sequence

import numpy as np

from ..._adapters.batching import Padding, batches_by_length
from ..._adapters.encoding import TableEncoding, Words
from ..._base.protocols import Floats, Head, Label
from .network import Network

# A word leaves its batch when it ends, so padding is free; the size keeps the states in cache.
_TOKENS_PER_BATCH = 16384
_ANY_LENGTHS = Padding(0, slack=_TOKENS_PER_BATCH)


def logits_of(head: Head, representations: Floats) -> Floats:
    """The frozen classifier, [N, R] to [N, C]."""
    return np.asarray(representations @ head.weight.T + head.bias, np.float32)


class Distilled:
    """A `Labeller`, a `Stepper` and a `Representer`."""

    def __init__(self, network: Network, alphabet: Sequence[str], head: Head) -> None:
        self._network, self._encoding, self._head = network, TableEncoding(alphabet), head

    def __call__(self, words: Words, /) -> list[Label]:
        return self.label_states(self._final_states(words))

    def longest_word(self, alphabet: Sequence[str], /) -> None:
        return None

    def represent(self, words: Words, /) -> Floats:
        return self._network.represent(self._final_states(words))

    def head(self) -> Head:
        return self._head

    def start_state(self) -> Floats:
        return self._network.start()

    def step(self, states: Floats, symbols: Sequence[str], /) -> Floats:
        return self._network.step(states, np.array(self._encoding([symbols])[0], np.intp))

    def label_states(self, states: Floats, /) -> list[Label]:
        classes = logits_of(self._head, self._network.represent(states)).argmax(axis=1)
        return [self._head.labels[i] for i in classes.tolist()]

    def _final_states(self, words: Words) -> Floats:
        states = np.empty((len(words), len(self._network.start())), np.float32)
        for batch in batches_by_length(self._encoding(words), _TOKENS_PER_BATCH, _ANY_LENGTHS):
            states[batch.index] = self._network.read(batch.tokens, batch.lengths)
        return states
