"""Samples of several sizes in one array, padded with -1."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfa_core import Trajectories


def joined(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """One after another along the first axis, padded along the others."""
    shape = np.max([array.shape for array in arrays], axis=0)
    padded = [
        np.pad(a, [(0, 0), *((0, n) for n in shape[1:] - a.shape[1:])], constant_values=-1)
        for a in arrays
    ]
    return np.concatenate(padded)


def joined_walks(walks: Sequence[Trajectories], rows: NDArray[np.intp]) -> Trajectories:
    """Those rows of all the walks."""
    states, actions = joined([w.states for w in walks]), joined([w.actions for w in walks])
    return Trajectories(states[rows], actions[rows])


def by_size(tables: NDArray[np.int64]) -> Iterator[tuple[NDArray[np.intp], NDArray[np.int64]]]:
    """The rows of each size, and their tables without padding."""
    sizes = np.stack([(tables[:, :, 0] >= 0).sum(axis=1), (tables[:, 0] >= 0).sum(axis=1)], axis=1)
    for states, actions in np.unique(sizes, axis=0) if len(tables) else [tables.shape[1:]]:
        rows = np.flatnonzero((sizes == (states, actions)).all(axis=1))
        yield rows, tables[rows, :states, :actions]


def walks_by_size(
    tables: NDArray[np.int64], draw: Callable[[NDArray[np.int64]], Trajectories]
) -> Trajectories:
    rows, parts = zip(*by_size(tables), strict=True)
    walks = [draw(part) for part in parts]
    return walks[0] if len(walks) == 1 else joined_walks(walks, np.argsort(np.concatenate(rows)))
