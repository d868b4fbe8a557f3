"""The table solver: write down each transition that the demonstrations show, then look it up."""

from dataclasses import dataclass
from math import prod
from typing import Literal, get_args

import numpy as np

from .._errors import AutomatonError, brief, check_range, whole_number
from .._types import Ints, Mask
from .trajectories import Trajectories

_Mode = Literal["free-running", "teacher-forced", "learning"]


@dataclass(frozen=True, eq=False)
class Recovery:
    """What demonstrations reveal of N automata. Every array is [N, states, actions].

    Attributes:
        tables: The successor first seen, or -1 where none was.
        contradictions: Where two different successors were seen.
    """

    tables: Ints
    contradictions: Mask

    @property
    def unknown(self) -> Mask:
        """The transitions that no demonstration shows."""
        return self.tables < 0


def recover_tables(demonstrations: Trajectories, num_states: int, num_actions: int) -> Recovery:
    """Read one table from each sample's demonstrations, [N, D, T] or [N, T].

    Raises:
        AutomatonError: There is no sample axis, or a state or action is out of range.
    """
    states, actions = demonstrations.states, demonstrations.actions
    if actions.ndim < 2:
        raise AutomatonError("Demonstrations need a sample axis: [N, T] or [N, D, T].")
    check_range(states, "states", -1, whole_number(num_states, "num_states", 1))
    check_range(actions, "actions", -1, whole_number(num_actions, "num_actions", 1))
    shape = len(actions), num_states, num_actions
    samples = np.arange(len(actions)).reshape(-1, *[1] * (actions.ndim - 1))
    taken = actions >= 0
    cells = ((samples * num_states + states[..., :-1]) * num_actions + actions)[taken]
    successors = states[..., 1:][taken]
    first = np.full(prod(shape), len(cells))
    np.minimum.at(first, cells, np.arange(len(cells)))
    tables = np.append(successors, -1).astype(np.int64, copy=False)[first]
    contradictions = np.zeros(len(tables), np.bool_)
    contradictions[cells[tables[cells] != successors]] = True
    return Recovery(tables.reshape(shape), contradictions.reshape(shape))


def solve(demonstrations: Trajectories, queries: Trajectories, *, mode: _Mode) -> Ints:
    """Predict each query's next states from its sample's demonstrations.

    At a transition that it has not seen, the solver guesses the state that the demonstrations
    visit most: a lost walk is likeliest to meet the true one there.

    Args:
        demonstrations: [N, D, T] or [N, T].
        queries: [N, Q].
        mode: "free-running" sees only the query's first state and goes on from its own
            predictions. "teacher-forced" sees the true state before each step. "learning" also
            remembers the query's earlier transitions: it uses all that a teacher-forced model sees.

    Returns:
        int32 [N, Q], to compare with `queries.states[:, 1:]`; -1 where the query is padded.

    Raises:
        AutomatonError: The mode is unknown, or there is not one query for each sample.
    """
    if mode not in get_args(_Mode):
        raise AutomatonError(f"mode must be one of {get_args(_Mode)}, not {brief(mode)}.")
    if queries.actions.shape[:-1] != demonstrations.actions.shape[:1]:
        raise AutomatonError(
            f"The queries have shape {queries.actions.shape} and the demonstrations "
            f"{demonstrations.actions.shape}, but they must be [N, Q] and [N, D, T]."
        )
    size = 1 + max(int(walks.states.max(initial=0)) for walks in (demonstrations, queries))
    width = 1 + max(int(walks.actions.max(initial=0)) for walks in (demonstrations, queries))
    known = recover_tables(demonstrations, size, width).tables.ravel()
    # Padding becomes state 0 and action 0: it ends a walk, so what it teaches is never used.
    states, actions = (
        np.maximum(queries.states.T, 0, order="C"),
        np.maximum(queries.actions.T, 0, order="C"),
    )
    rows = np.arange(states.shape[1]) * size
    guesses = _most_visited(demonstrations.states, size)
    predictions = np.empty(actions.shape, np.int32)
    state = states[0]
    for step, action in enumerate(actions):
        cells = (rows + state) * width + action
        successors = known[cells]
        unseen = successors < 0
        predictions[step] = np.where(unseen, guesses, successors)
        if mode == "learning":
            known[cells[unseen]] = states[step + 1, unseen]
        state = predictions[step] if mode == "free-running" else states[step + 1]
    return np.where(queries.actions < 0, -1, predictions.T)


def _most_visited(states: Ints, size: int) -> Ints:
    """[N, ...] -> [N]; the lowest state wins a tie."""
    samples = np.arange(len(states)).reshape(-1, *[1] * (states.ndim - 1))
    visits = np.bincount((samples * size + states)[states >= 0], minlength=len(states) * size)
    return np.asarray(visits.reshape(len(states), size).argmax(axis=1))
