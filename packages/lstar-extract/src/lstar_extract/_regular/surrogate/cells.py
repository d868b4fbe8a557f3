"""One step of an Elman RNN, a GRU and an LSTM, with its gradient. The equations are torch.nn's.

A step takes the input's share of the gates and the previous output's share, both [B, gates * H],
and the state, [B, parts * H], whose first H columns are the output. It returns the next state and
a function from that state's gradient to the gradients of its three arguments.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
