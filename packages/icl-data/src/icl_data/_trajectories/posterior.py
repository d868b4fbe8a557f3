"""Bayesian prediction of a query's states, by a beam search over partly known tables.

A hypothesis is a current state and the entries of the table that the query has used so far. An
entry that is used for the first time branches into every successor, as the demonstrations weigh
them. A step costs O(beam · S · A).
"""

import numpy as np
from numpy.typing import NDArray

from dfa_core import Trajectories
from icl_data._errors import checked_count
from icl_data._trajectories.beliefs import transition_beliefs
from icl_data._trajectories.dataset import TrajectorySet
from icl_data._trajectories.padding import by_size

_CELLS = 1 << 21
# Lets a beam that has lost the true table go on, by taking the query's word for it.
_CONTRADICTION = 1e-12


def posterior_probabilities(data: TrajectorySet, *, beam: int = 32) -> NDArray[np.float32]:
    """[N, Q, classes]: each target's distribution, given the tokens before it.

    It knows each sample's sizes and the rate of noise, and takes all tables to be equally likely.
    Unlike the solver, it infers hidden states and sees through noise. It is exact without noise,
    as long as the beam holds every hypothesis. Padding gets zeros.

    Args:
        beam: The most hypotheses to keep for a sample.

    Raises:
        DataError: `beam` is below 1.
    """
    beam = checked_count("beam", beam, 1)
    classes, demos = data.vocabulary.num_states, data.demonstrations
    found = np.zeros((*data.targets.shape, classes), np.float32)
    if not len(data):
        return found
    told = np.where(data.hidden, -1, data.targets)
    for rows, tables in by_size(data.tables):
        _, size, width = tables.shape
        step = max(1, _CELLS // (size * max(beam * width, size * demos.actions[0].size)))
        for part in np.split(rows, range(step, len(rows), step)):
            if data.task.table_in_prompt:
                listed = data.tokens[part, 2 : 3 * size * width : 3]
                beliefs = np.eye(size)[listed.reshape(-1, size, width)] + _CONTRADICTION
            else:
                shown = Trajectories(demos.states[part], demos.actions[part])
                beliefs = transition_beliefs(shown, size, width, data.task.noise)
            starts, actions = data.queries.states[part, 0], data.queries.actions[part]
            found[part, :, :size] = _search(beliefs, starts, actions, told[part], beam)
    found[data.targets < 0] = 0
    return found


def _search(
    beliefs: NDArray[np.float64],
    starts: NDArray[np.int64],
    actions: NDArray[np.int64],
    told: NDArray[np.int64],
    beam: int,
) -> NDArray[np.float64]:
    """[N, Q, S]. `told` is -1 where the query hides its state."""
    count, size, width, _ = beliefs.shape
    rows, found = np.arange(count)[:, None], np.empty((*actions.shape, size))
    likelihood = np.vstack([np.eye(size), np.ones(size)])
    tables = np.full((count, 1, size, width), -1, np.min_scalar_type(-size))  # -1 is unknown
    states, weights = starts[:, None], np.ones((count, 1))
    for t, (action, shown) in enumerate(zip(actions.T[..., None], told.T, strict=True)):
        entries = tables[rows, np.arange(states.shape[1]), states, action][..., None]
        known = np.where(entries == np.arange(size), 1, _CONTRADICTION)
        joint = weights[..., None] * np.where(entries < 0, beliefs[rows, states, action], known)
        found[:, t] = joint.sum(axis=1)

        joint = (joint * likelihood[shown][:, None]).reshape(count, -1)
        kept = min(beam, joint.shape[1])
        best = np.argpartition(-joint, kept - 1, axis=1)[:, :kept]
        parents, successors = np.divmod(best, size)
        tables = tables[rows, parents]
        tables[rows, np.arange(kept), states[rows, parents], action] = successors
        states, weights = successors, joint[rows, best]
        weights /= weights.sum(axis=1, keepdims=True)
    return found
