"""Automata for the splits: none in two of them, and none twice where enough exist."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dfa_core import DFA, MooreMachine, TransitionSystem, random_tables
from icl_data._errors import DataError
from icl_data._splits import apportion
from icl_data._trajectories.padding import joined
from icl_data._trajectories.renaming import invariants
from icl_data._trajectories.task import TrajectoryTask

Disjoint = Literal["tables", "renaming", "none"]
Given = DFA | MooreMachine | TransitionSystem

_FRESH_ROUNDS = 20
# The automata count as exhausted when at least this many draws in a row bring no new one.
_PATIENCE = 30_000


def _keys(tables: NDArray[np.int64]) -> NDArray[np.void]:
    _, size, width = tables.shape
    rows = tables.astype(np.min_scalar_type(size), order="C").reshape(-1, size * width)
    return rows.view((np.void, rows.itemsize * size * width)).ravel()


def first_occurrences(tables: NDArray[np.int64]) -> NDArray[np.intp]:
    """The rows of [N, S, A] that repeat no earlier row, in rising order."""
    return np.sort(np.unique(_keys(tables), return_index=True)[1])


def given_tables(automata: Sequence[Given]) -> NDArray[np.int64]:
    """The distinct tables of the user's automata. Actions are numbered in each one's own order."""
    if not isinstance(automata, Sequence) or not automata:
        raise DataError(f"automata must be a list of one or more automata, not {automata!r}.")
    for index, automaton in enumerate(automata):
        if not isinstance(automaton, Given) or not automaton.alphabet:
            raise DataError(
                f"automata[{index}] is {automaton!r}. Give a DFA, a MooreMachine or a "
                "TransitionSystem, with at least one symbol."
            )
    tables = joined([np.array(automaton.transitions, np.int64)[None] for automaton in automata])
    return tables[first_occurrences(tables)]


def split_tables(
    task: TrajectoryTask,
    given: NDArray[np.int64] | None,
    sizes: Sequence[int],
    disjoint: Disjoint,
    rng: np.random.Generator,
) -> list[NDArray[np.int64]]:
    """Tables [size, S, A] for each split. With too few, each split cycles through its share."""
    pool = _distinct_tables(task, sum(sizes), rng) if given is None else given
    # Likelier automata are found sooner: unshuffled, training would get them and testing the rest.
    pool = pool[rng.permutation(len(pool))]
    if disjoint == "none":
        shares = [pool[rng.permutation(len(pool))] for _ in sizes]
    else:
        classes = np.arange(len(pool))
        if disjoint == "renaming":
            values, classes = np.unique(invariants(pool), return_inverse=True)
            classes = rng.permutation(len(values))[classes]
        shares = _shares(pool, classes, sizes)
    return [
        np.resize(own, (size, *pool.shape[1:])) for own, size in zip(shares, sizes, strict=True)
    ]


def _shares(
    pool: NDArray[np.int64], classes: NDArray[np.int64], sizes: Sequence[int]
) -> list[NDArray[np.int64]]:
    count, splits = int(classes.max()) + 1, np.count_nonzero(sizes)
    if count < splits:
        raise DataError(
            f"{splits} disjoint splits need {splits} automata, and this task has only {count}. "
            "Use more states or actions, set a split's size to 0, or let the splits share their "
            "automata with disjoint='none'."
        )
    split = np.searchsorted(np.cumsum(apportion(count, sizes)), classes, "right")
    return [pool[split == index] for index in range(len(sizes))]


def fresh_tables(
    task: TrajectoryTask,
    train: NDArray[np.int64],
    held_out: NDArray[np.int64],
    disjoint: Disjoint,
    rng: np.random.Generator,
) -> NDArray[np.int64]:
    """As many new draws as `train` has. Where nearly all are held out, its own fill the gap."""
    keys = invariants if disjoint == "renaming" else _keys
    forbidden, found = keys(held_out[:0] if disjoint == "none" else held_out), train[:0]
    for _ in range(_FRESH_ROUNDS):
        if len(found) < len(train):
            drawn = _random(task, len(train), rng)
            found = np.concatenate([found, drawn[~np.isin(keys(drawn), forbidden)]])
    return np.concatenate([found, train])[: len(train)]


def _random(task: TrajectoryTask, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    shape = task.num_states, task.num_actions
    return random_tables(count, *shape, seed=rng, kind=task.kind, absorbing=task.absorbing)


def _distinct_tables(
    task: TrajectoryTask, count: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    shape = task.num_states, task.num_actions
    pool, draws = np.empty((0, *shape), np.int64), count
    while len(pool) < count:
        known, pool = len(pool), np.concatenate([pool, _random(task, draws, rng)])
        pool = pool[first_occurrences(pool)]
        if len(pool) == known:
            break
        draws = max(count, _PATIENCE)
    return pool[:count]
