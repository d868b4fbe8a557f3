"""Run a batch of words in lockstep, longest first, so that a step is two gathers on a prefix."""

import numpy as np

from .._types import Ints

_FEW_WORDS = 24  # below this, a Python loop beats one NumPy call per step


def final_states(table: Ints, start: int, symbols: Ints, lengths: Ints) -> Ints:
    """The state after each word; `symbols` holds the words end to end."""
    order = np.argsort(-lengths)
    offsets, lengths = (np.cumsum(lengths) - lengths)[order], lengths[order]
    width, flat = table.shape[1], table.ravel()
    states = np.full(len(lengths), start, np.int64)
    shared = int(lengths[_FEW_WORDS]) if len(lengths) > _FEW_WORDS else 0
    for step, running in enumerate(np.searchsorted(-lengths, -np.arange(shared)).tolist()):
        cells = states[:running] * width
        # The indices are in range; "clip" only spares take a check and a buffer.
        cells += symbols[step:].take(offsets[:running], mode="clip")
        flat.take(cells, out=states[:running], mode="clip")
    successor = flat.data
    for row in np.flatnonzero(lengths > shared).tolist():
        state = int(states[row])
        for symbol in symbols[offsets[row] + shared : offsets[row] + lengths[row]].tolist():
            state = successor[state * width + symbol]
        states[row] = state
    states[order] = states.copy()
    return states
