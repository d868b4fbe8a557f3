"""Automata for the splits: none in two of them, and none twice where enough exist."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dfa_core import random_tables
from icl_data._errors import DataError
from icl_data._splits import apportion
from icl_data._trajectories.task import TrajectoryTask

# The automata count as exhausted when at least this many draws in a row bring no new one.
_PATIENCE = 30_000


def first_occurrences(tables: NDArray[np.int64]) -> NDArray[np.intp]:
    """The rows of [N, S, A] that repeat no earlier row, in rising order."""
    _, size, width = tables.shape
    rows = tables.astype(np.min_scalar_type(size), order="C").reshape(-1, size * width)
    keys = rows.view((np.void, rows.itemsize * size * width)).ravel()
    return np.sort(np.unique(keys, return_index=True)[1])


def disjoint_tables(
    task: TrajectoryTask, sizes: Sequence[int], rng: np.random.Generator
) -> list[NDArray[np.int64]]:
    """Tables [size, S, A] for each split. With too few, each split cycles through its share."""
    pool = _distinct_tables(task, sum(sizes), rng)
    splits = np.count_nonzero(sizes)
    if len(pool) < splits:
        raise DataError(
            f"{splits} disjoint splits need {splits} automata, and this task has only {len(pool)}. "
            "Use more states or actions, or set a split's size to 0."
        )
    # Likelier automata are found sooner: unshuffled, training would get them and testing the rest.
    pool = pool[rng.permutation(len(pool))]
    shares = np.split(pool, np.cumsum(apportion(len(pool), sizes))[:-1])
    return [
        np.resize(own, (size, *pool.shape[1:])) for own, size in zip(shares, sizes, strict=True)
    ]


def _distinct_tables(
    task: TrajectoryTask, count: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    shape = task.num_states, task.num_actions
    pool, draws = np.empty((0, *shape), np.int64), count
    while len(pool) < count:
        drawn = random_tables(draws, *shape, seed=rng, kind=task.kind, absorbing=task.absorbing)
        known, pool = len(pool), np.concatenate([pool, drawn])
        pool = pool[first_occurrences(pool)]
        if len(pool) == known:
            break
        draws = max(count, _PATIENCE)
    return pool[:count]
