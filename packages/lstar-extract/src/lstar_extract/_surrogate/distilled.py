"""A trained surrogate as a model in its own right: labels, steps and representations."""

from collections.abc import Sequence

import numpy as np
import torch

from .._adapters import RecurrentModule
from .._adapters.batching import Padding, batches_by_length
from .._adapters.encoding import TableEncoding, Words
from .._protocols import Floats, Head, Label
from .network import SurrogateNetwork

_TOKENS_PER_BATCH = 16384
_PADDING = Padding(0, slack=1024)


def final_states(network: SurrogateNetwork, rows: Sequence[Sequence[int]]) -> Floats:
    """State(x) for each row of symbol indices, [N, R]."""
    states = np.empty((len(rows), network.head_weight.shape[1]), np.float32)
    with torch.no_grad():
        for batch in batches_by_length(rows, _TOKENS_PER_BATCH, _PADDING):
            tokens, lengths = torch.from_numpy(batch.tokens), torch.from_numpy(batch.lengths)
            states[batch.index] = network(tokens, lengths).numpy()
    return states


def classes_of(head: Head, representations: Floats) -> list[int]:
    """The head's best class for each row."""
    return list((representations @ head.weight.T + head.bias).argmax(axis=1).tolist())


class Distilled:
    """A `Labeller`, a `Stepper` and a `Representer`."""

    def __init__(self, network: SurrogateNetwork, alphabet: Sequence[str], head: Head) -> None:
        self._network, self._encoding, self._head = network.eval(), TableEncoding(alphabet), head
        steps = RecurrentModule(
            network,
            alphabet,
            start=network.start,
            step=network.step,
            output=network.output,
            labels=head.labels,
        )
        self.start_state, self.step = steps.start_state, steps.step
        self.label_states = steps.label_states

    def __call__(self, words: Words, /) -> list[Label]:
        return [self._head.labels[i] for i in classes_of(self._head, self.represent(words))]

    def longest_word(self, alphabet: Sequence[str], /) -> None:
        return None

    def represent(self, words: Words, /) -> Floats:
        return final_states(self._network, self._encoding(words))

    def head(self) -> Head:
        return self._head
