"""The surrogate's network: an embedding, a learned start state and one recurrent layer.

Under the model's frozen classifier this is the paper's deterministic continuous-state automaton.
Shapes: B words, T symbols, K alphabet, H hidden units, G gate units, S state, R representation.

The cells' equations are torch.nn's.
A step takes the input's share of the gates and the previous output's share, both [B, gates * H],
and the state, [B, parts * H], whose first H columns are the output. It returns the next state and
a function from that state's gradient to the gradients of its three arguments.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._adapters.batching import Padding, batches_by_length
from ..._adapters.encoding import TableEncoding, Words
from ..._base.codes import Ints
from ..._base.protocols import Floats, Head, Label

# A word leaves its batch when it ends, so padding is free; the size keeps the states in cache.
_TOKENS_PER_BATCH = 16384
_ANY_LENGTHS = Padding(0, slack=_TOKENS_PER_BATCH)

Array = NDArray[Any]
Pullback = Callable[[Array], tuple[Array, Array, Array | float]]


@dataclass(frozen=True)
class Cell:
    gates: int
    parts: int
    step: Callable[[Array, Array, Array], tuple[Array, Pullback]]


def _sigmoid(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x))


def _rnn(inputs: Array, recurrent: Array, state: Array) -> tuple[Array, Pullback]:
    output = np.tanh(inputs + recurrent)

    def pullback(gradient: Array) -> tuple[Array, Array, float]:
        gates = gradient * (1 - output * output)
        return gates, gates, 0.0

    return output, pullback


def _gru(inputs: Array, recurrent: Array, state: Array) -> tuple[Array, Pullback]:
    size = state.shape[1]
    gates = _sigmoid(inputs[:, : 2 * size] + recurrent[:, : 2 * size])
    reset, keep, recalled = gates[:, :size], gates[:, size:], recurrent[:, 2 * size :]
    fresh = np.tanh(inputs[:, 2 * size :] + reset * recalled)
    change = state - fresh

    def pullback(gradient: Array) -> tuple[Array, Array, Array]:
        kept = gradient * keep
        d_fresh = (gradient - kept) * (1 - fresh * fresh)
        d_gates = np.concatenate([d_fresh * recalled, gradient * change], 1) * gates * (1 - gates)
        d_inputs = np.concatenate([d_gates, d_fresh], 1)
        return d_inputs, np.concatenate([d_gates, d_fresh * reset], 1), kept

    return fresh + keep * change, pullback


def _lstm(inputs: Array, recurrent: Array, state: Array) -> tuple[Array, Pullback]:
    size = state.shape[1] // 2
    total = inputs + recurrent
    gates, fresh = _sigmoid(total), np.tanh(total[:, 2 * size : 3 * size])
    write, keep, show = gates[:, :size], gates[:, size : 2 * size], gates[:, 3 * size :]
    before = state[:, size:]
    memory = keep * before + write * fresh
    squashed = np.tanh(memory)

    def pullback(gradient: Array) -> tuple[Array, Array, Array]:
        d_output = gradient[:, :size]
        d_memory = gradient[:, size:] + d_output * show * (1 - squashed * squashed)
        slopes = gates * (1 - gates)
        slopes[:, 2 * size : 3 * size] = 1 - fresh * fresh
        parts = [d_memory * fresh, d_memory * before, d_memory * write, d_output * squashed]
        d_gates = np.concatenate(parts, 1) * slopes
        d_state = np.zeros_like(gradient)
        d_state[:, size:] = d_memory * keep
        return d_gates, d_gates, d_state

    return np.concatenate([show * squashed, memory], 1), pullback


CELLS = {"rnn": Cell(1, 1, _rnn), "gru": Cell(3, 1, _gru), "lstm": Cell(4, 2, _lstm)}


class Network:
    """All parameters are views of the one vector `values`, so an optimizer step is a few calls."""

    def __init__(
        self, cell: Cell, symbols: int, width: int, projected: int | None, rng: np.random.Generator
    ) -> None:
        """With `projected`, a linear layer takes the output to a representation of that size."""
        self._cell, self._width = cell, width
        self._shapes = {
            "embedding": (symbols, width),
            "origin": (cell.parts * width,),
            "input": (width, cell.gates * width),
            "input_bias": (cell.gates * width,),
            "recurrent": (width, cell.gates * width),
            "recurrent_bias": (cell.gates * width,),
        }
        if projected is not None:
            self._shapes |= {"projection": (width, projected), "projection_bias": (projected,)}
        sizes = [math.prod(shape) for shape in self._shapes.values()]
        self.values = rng.uniform(-(width**-0.5), width**-0.5, sum(sizes)).astype(np.float32)
        pieces = zip(
            self._shapes.items(), np.split(self.values, np.cumsum(sizes[:-1])), strict=True
        )
        self.weights = {name: piece.reshape(shape) for (name, shape), piece in pieces}
        self.weights["embedding"][:] = rng.standard_normal((symbols, width))

    def start(self) -> Array:
        """The state before any symbol, [S]."""
        return np.asarray(np.tanh(self.weights["origin"]))

    def step(self, states: Array, symbols: Ints) -> Array:
        """The states [B, S] after one more symbol each."""
        return self._step(self._table()[symbols], states)[0]

    def represent(self, states: Array) -> Array:
        """The paper's State(x): states [B, S] in the model's representation space, [B, R]."""
        weights, output = self.weights, states[:, : self._width]
        if "projection" not in weights:
            return output
        return np.asarray(output @ weights["projection"] + weights["projection_bias"])

    def read(
        self, tokens: Ints, lengths: Ints, tape: list[tuple[Array, Pullback]] | None = None
    ) -> Array:
        """The final states [B, S] of words [B, T] that come longest first.

        `tape` gets each position's previous states and pullback, for the words still being read.
        """
        table, finals = self._table(), np.tile(self.start(), (len(tokens), 1))
        states = finals.copy()
        live_counts = (lengths[:, None] > np.arange(lengths[0])).sum(axis=0).tolist()
        for column, live in zip(tokens.T, live_counts, strict=False):
            previous = states[:live]
            states, pullback = self._step(table.take(column[:live], axis=0), previous)
            finals[:live] = states
            if tape is not None:
                tape.append((previous, pullback))
        return finals

    def gradient(self, tokens: Ints, lengths: Ints, slope: Callable[[Array], Array]) -> Array:
        """A loss's gradient in `values`, by backpropagation through time.

        `slope` takes the words' State(x), [B, R], to the loss's gradient there.
        """
        weights, width = self.weights, self._width
        tape: list[tuple[Array, Pullback]] = []
        finals = self.read(tokens, lengths, tape)
        d_output, found = slope(self.represent(finals)), {}
        if "projection" in weights:
            found["projection"] = finals[:, :width].T @ d_output
            found["projection_bias"] = d_output.sum(axis=0)
            d_output = d_output @ weights["projection"].T
        d_states = np.zeros_like(finals)
        d_states[:, :width] = d_output

        none = np.zeros((0, len(weights["input_bias"])), np.float32)
        d_inputs, d_recurrents, outputs = [none], [none], [finals[:0, :width]]
        transposed = np.ascontiguousarray(weights["recurrent"].T)
        for previous, pullback in reversed(tape):
            # A word that has ended keeps its final gradient until the loop reaches its end.
            live = d_states[: len(previous)]
            d_input, d_recurrent, live[:] = pullback(live)
            live[:, :width] += d_recurrent @ transposed
            d_inputs.append(d_input)
            d_recurrents.append(d_recurrent)
            outputs.append(previous[:, :width])

        symbols = tokens.T[::-1][np.arange(tokens.shape[1])[::-1, None] < lengths]
        one_hot = np.arange(len(weights["embedding"]))[:, None] == symbols
        d_table = one_hot.astype(np.float32) @ np.concatenate(d_inputs)
        d_recurrent = np.concatenate(d_recurrents)
        found |= {
            "embedding": d_table @ weights["input"].T,
            "origin": d_states.sum(axis=0) * (1 - self.start() ** 2),
            "input": weights["embedding"].T @ d_table,
            "input_bias": d_table.sum(axis=0),
            "recurrent": np.concatenate(outputs).T @ d_recurrent,
            "recurrent_bias": d_recurrent.sum(axis=0),
        }
        return np.concatenate([found[name].ravel() for name in self._shapes])

    def _table(self) -> Array:
        """Each symbol's share of the gates, [K, G]."""
        weights = self.weights
        return np.asarray(weights["embedding"] @ weights["input"] + weights["input_bias"])

    def _step(self, inputs: Array, states: Array) -> tuple[Array, Pullback]:
        recurrent = states[:, : self._width] @ self.weights["recurrent"]
        recurrent += self.weights["recurrent_bias"]
        return self._cell.step(inputs, recurrent, states)


def logits_of(head: Head, representations: Floats) -> Floats:
    """The frozen classifier, [N, R] to [N, C]."""
    return np.asarray(representations @ head.weight.T + head.bias, np.float32)


class Distilled:
    """A surrogate as a model in its own right: a `Labeller`, a `Stepper` and a `Representer`."""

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
