"""What noisy demonstrations say of each transition, by loopy belief propagation.

Every step of a walk sends a message to the table's entries for its action. A round runs the
forward-backward algorithm along each walk, with the beliefs that all other steps give.
"""

import numpy as np
from numpy.typing import NDArray

from dfa_core import Trajectories

_ROUNDS = 20
_DAMPING = 0.4
_TINY = 1e-30


def transition_beliefs(
    demonstrations: Trajectories, size: int, width: int, noise: float
) -> NDArray[np.float64]:
    """[N, S, A, S]: the chance of each successor. Without noise it is exact."""
    count = len(demonstrations.states)
    shown = demonstrations.states.transpose(2, 0, 1)  # [L + 1, N, D]
    actions = demonstrations.actions.transpose(2, 0, 1)
    chances = np.where(np.eye(size), 1 - noise, noise / max(1, size - 1)) + _TINY
    likelihood = np.vstack([chances, np.ones(size)])[shown]  # the last row is for padding
    taken = (actions[..., None] == np.arange(width)).astype(float)
    messages = np.zeros((*actions.shape, size, size))  # logarithms, [L, N, D, S, S]
    totals = np.zeros((count, width, size, size))
    for done in range(_ROUNDS if noise else 1):
        others = _softmax(totals[np.arange(count)[:, None], actions] - messages)
        before, after = likelihood.copy(), likelihood.copy()
        for t, step in enumerate(others):
            before[t + 1] = _scaled(before[t + 1] * np.einsum("nds,ndst->ndt", before[t], step))
        for t in reversed(range(len(others))):
            after[t] = _scaled(after[t] * np.einsum("ndst,ndt->nds", others[t], after[t + 1]))
        # An entry matters only if the walk was in its state.
        through = before[:-1] * np.einsum("lndst,lndt->lnds", others, after[1:])
        elsewhere = through @ (1 - np.eye(size))
        new = np.log(
            before[:-1, ..., None] * after[1:, ..., None, :] + elsewhere[..., None] + _TINY
        )
        messages = new + _DAMPING * bool(done) * (messages - new)
        totals = np.einsum("lnda,lndst->nast", taken, messages, optimize=True)
    return _softmax(totals).transpose(0, 2, 1, 3)


def _softmax(logarithms: NDArray[np.float64]) -> NDArray[np.float64]:
    return _scaled(np.exp(logarithms - logarithms.max(axis=-1, keepdims=True)) + _TINY)


def _scaled(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    scaled: NDArray[np.float64] = weights / weights.sum(axis=-1, keepdims=True)
    return scaled
