"""Run a batch of words in lockstep, longest first, so that a step is two gathers on a prefix."""

import numpy as np

from .._types import Ints

_FEW_WORDS = 24  # below this, a Python loop beats one NumPy call per step
_BLOCK = 4096  # words run together; their symbols stay in cache from one step to the next


def final_states(table: Ints, start: int, symbols: Ints, lengths: Ints) -> Ints:
    """The state after each word; `symbols` holds the words end to end."""
    offsets = np.cumsum(lengths) - lengths
    states = np.empty(len(lengths), np.int64)
    for first in range(0, len(lengths), _BLOCK):
        order = first + np.argsort(-lengths[first : first + _BLOCK])
        states[order] = _run_sorted(table, start, symbols, offsets[order], lengths[order])
    return states


def _run_sorted(table: Ints, start: int, symbols: Ints, offsets: Ints, lengths: Ints) -> Ints:
    width, flat = table.shape[1], table.ravel()
    states = np.full(len(lengths), start, np.int64)
    shared = int(lengths[_FEW_WORDS]) if len(lengths) > _FEW_WORDS else 0
    for step, running in enumerate(np.searchsorted(-lengths, -np.arange(shared)).tolist()):
        cells = states[:running] * width
        cells += symbols[step:][offsets[:running]]
        states[:running] = flat[cells]
    successor = flat.data
    for row in np.flatnonzero(lengths > shared).tolist():
        state = int(states[row])
        for symbol in symbols[offsets[row] + shared : offsets[row] + lengths[row]].tolist():
            state = successor[state * width + symbol]
        states[row] = state
    return states
