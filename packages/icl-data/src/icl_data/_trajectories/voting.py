"""The table solver for prompts that are noisy, hide states or give the table."""

import numpy as np
from numpy.typing import NDArray

from dfa_core import Trajectories

_CELLS = 1 << 24


def solve_by_vote(
    tables: NDArray[np.int64],
    table_shown: bool,
    demonstrations: Trajectories,
    queries: Trajectories,
    told: NDArray[np.bool_],
    learning: bool,
) -> NDArray[np.int64]:
    """[N, Q]: the successor shown most often, and among equals the state shown most often.

    The solver is told the true state after the steps `told` [N, Q], and else goes on from its own
    answer. If it is `learning`, a step of the query between two told states settles its transition.
    """
    if table_shown:
        return queries.states[:, 1:].astype(np.int64)
    count, size, width = tables.shape
    answers = np.full(told.shape, -1, np.int64)
    step = max(1, _CELLS // (size * size * width))
    for part in (slice(first, first + step) for first in range(0, count, step)):
        votes = _votes(demonstrations.states[part], demonstrations.actions[part], size, width)
        known, samples = votes.argmax(axis=3), np.arange(len(votes))
        states, actions = queries.states[part], queries.actions[part]
        state, sure = states[:, 0], np.ones(len(votes), bool)
        for t, (action, true, tell) in enumerate(
            zip(actions.T, states.T[1:], told[part].T, strict=True)
        ):
            answers[part, t] = answer = known[samples, state, action]
            if learning:
                known[samples, state, action] = np.where(sure & tell, true, answer)
            state, sure = np.where(tell, true, answer), tell
    return np.where(queries.actions < 0, -1, answers)


def _votes(
    states: NDArray[np.int64], actions: NDArray[np.int64], size: int, width: int
) -> NDArray[np.float64]:
    """[N, S, A, S]. The visits to a successor add less than one vote."""
    samples = np.broadcast_to(np.arange(len(states))[:, None, None], states.shape)
    visits, taken = np.zeros((len(states), size)), actions >= 0
    np.add.at(visits, (samples[states >= 0], states[states >= 0]), 1)
    shares = visits / (1 + visits.sum(axis=1, keepdims=True))
    votes = np.tile(shares[:, None, None], (1, size, width, 1))
    cells = (samples[..., 1:], states[..., :-1], actions, states[..., 1:])
    np.add.at(votes, tuple(index[taken] for index in cells), 1)
    return votes
