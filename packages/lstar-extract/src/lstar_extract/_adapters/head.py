"""A network's last linear layer: its input is the representation, and it is the frozen head.

BERT and ALBERT put a dense layer and tanh, and DistilBERT a dense layer and ReLU, between [CLS]
and the classifier. Watching which layer runs last finds the right place in any architecture.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from .._base.errors import ExtractionError
from .._base.protocols import Floats, Head, Label
from .batching import Ints
from .encoding import Words
from .function import answer_around_empty
from .network import Classifier, Network
from .running import alike, evaluating

if TYPE_CHECKING:
    from torch import Tensor, nn


class LinearClassifier(Classifier):
    """A classifier that also offers its representation and head, as `surrogate` needs."""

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

    @cached_property
    def _last_layer(self) -> LastLayer:
        return LastLayer(self._network)


class LastLayer:
    """Found on a sample input, and checked against the network's scores on every batch."""

    def __init__(self, network: Network) -> None:
        import torch

        self._network = network
        layers = [part for part in network.module.modules() if isinstance(part, torch.nn.Linear)]
        self._layer = next(
            layer for _, layer, _ in self._watch(layers, [network.encoding.sample()])
        )
        self.width = self._layer.in_features

    def inputs(self, words: Words) -> list[Floats]:
        """The layer's input for each word, [D]."""
        vectors = np.empty((len(words), self.width), np.float32)
        for index, _, inputs in self._watch([self._layer], self._network.encoding(words)):
            vectors[index] = inputs.float().cpu().numpy()
        return list(vectors)

    def head(self) -> Head:
        """The layer's weights as they are now. One score becomes two: the threshold, and it."""
        weight, bias = (part.float().cpu().numpy().copy() for part in self._weights(self._layer))
        readout = self._network.readout
        labels: Sequence[Label] = range(len(bias))
        if readout.threshold is not None:
            weight = np.vstack([np.zeros_like(weight), weight])
            bias = np.array([readout.threshold, *bias], np.float32)
            labels = (False, True)
        return Head(weight, bias, tuple(readout.names or labels))

    def example_of(self, label: Label) -> Floats:
        """The shortest vector on which this label's score leads every other by 1."""
        head = self.head()
        scores = np.array([name == label for name in head.labels]) - head.bias
        centred = head.weight - head.weight.mean(axis=0)
        return np.asarray(np.linalg.pinv(centred, 1e-5) @ (scores - scores.mean()), np.float32)

    def _weights(self, layer: nn.Linear) -> tuple[Tensor, Tensor]:
        weight = layer.weight.detach()
        bias = weight.new_zeros(len(weight)) if layer.bias is None else layer.bias.detach()
        columns = self._network.columns
        return (weight, bias) if columns is None else (weight[[*columns]], bias[[*columns]])

    def _watch(
        self, layers: Sequence[nn.Linear], rows: Sequence[Sequence[int]]
    ) -> list[tuple[Ints, nn.Linear, Tensor]]:
        """For each batch: its places, the layer that ran last, and that layer's input [B, D]."""
        last: list[tuple[nn.Linear, Tensor]] = []

        def record(layer: nn.Linear, arguments: tuple[Tensor, ...]) -> None:
            last[:] = [(layer, argument) for argument in arguments[:1]]

        found = []
        with evaluating(self._network.module), ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(layer.register_forward_pre_hook(record))
            for batch, scores in self._network.run(rows):
                if not last:
                    raise self._refusal()
                layer, seen = last.pop()
                inputs = self._source(layer, list(_readings(seen, batch.lengths)), scores)
                if inputs is None:
                    raise self._refusal()
                found.append((batch.index, layer, inputs))
        return found

    def _source(self, layer: nn.Linear, readings: list[Tensor], scores: Tensor) -> Tensor | None:
        """The reading from which the layer gives the scores, or else at least their order."""
        weight, bias = self._weights(layer)
        scores = scores.reshape(len(scores), -1)
        if not scores.is_floating_point() or scores.shape[1] != len(bias):
            return None
        pairs = [(x, x.to(weight.dtype) @ weight.T + bias) for x in readings]
        exact = (x for x, logits in pairs if any(alike(y, scores) for y in _forms(logits)))
        ordered = (x for x, logits in pairs if self._rises_with(scores, logits))
        return next(chain(exact, ordered), None)

    def _rises_with(self, scores: Tensor, logits: Tensor) -> bool:
        """Whether the scores are the logits scaled or soft-capped, which changes no label."""
        threshold = self._network.readout.threshold
        if threshold is not None and ((scores > threshold) != (logits > threshold)).any():
            return False
        ordered = scores.flatten()[logits.flatten().argsort()]
        same_signs = alike(scores, scores.abs() * logits.sign())
        return same_signs and alike(ordered, ordered.cummax(0).values)

    def _refusal(self) -> ExtractionError:
        return ExtractionError(
            f"The scores of this {type(self._network.module).__name__} are not the output of its "
            "last linear layer, so it has no head for a surrogate to share. Have it return that "
            "layer's logits, or use the method 'direct'."
        )


def _forms(logits: Tensor) -> list[Tensor]:
    return [logits, logits.log_softmax(1), logits.softmax(1)] if logits.shape[1] > 1 else [logits]


def _readings(inputs: Tensor, lengths: Ints) -> Iterator[Tensor]:
    """The rows [B, D] that the scores may come from: the layer may have run at every position."""
    if inputs.ndim == 2 and len(inputs) == len(lengths):
        yield inputs
    elif inputs.ndim == 3 and len(inputs) == len(lengths):
        yield inputs[np.arange(len(lengths)), np.minimum(lengths, inputs.shape[1]) - 1]
        yield inputs[:, 0].clone()
