"""Which tables are the same up to renaming states and actions.

Colour refinement gives each table a number that renaming cannot change, in O(S A) for each round.
Tables with the same number are then compared exactly, by backtracking over tied colours.
"""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from icl_data._trajectories.padding import by_size

Tables = NDArray[np.int64]
Colours = NDArray[np.uint64]  # [N, S + A]: of the states, then of the actions

_ROUNDS = 6


def invariants(tables: Tables) -> NDArray[np.uint64]:
    """[N]: equal for tables that renaming makes equal, and seldom for others."""
    found = np.zeros(len(tables), np.uint64)
    for rows, alike in by_size(tables):
        found[rows] = _refined(alike).sum(axis=1)
    return found


def is_renamed(tables: Tables, others: Tables) -> NDArray[np.bool_]:
    """[N]: whether each table is one of the others, up to renaming."""
    found = np.zeros(len(tables), bool)
    known = defaultdict(list)
    for _, alike in by_size(others):
        for table, colours in zip(alike, _refined(alike), strict=True):
            known[table.shape, int(colours.sum())].append((table, colours))
    for rows, alike in by_size(tables):
        for row, table, colours in zip(rows, alike, _refined(alike), strict=True):
            candidates = known.get((table.shape, int(colours.sum())), ())
            found[row] = any(_match(table, colours, *other) for other in candidates)
    return found


def _mix(x: Colours) -> Colours:
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        x = (x ^ (x >> np.uint64(29))) * np.uint64(multiplier)
    return x ^ (x >> np.uint64(32))


def _refined(tables: Tables, colours: Colours | None = None) -> Colours:
    count, size, width = tables.shape
    if colours is None:
        colours = np.tile(np.repeat(np.array([1, 2], np.uint64), [size, width]), (count, 1))
    samples, loops = np.arange(count)[:, None, None], tables == np.arange(size)[:, None]
    for _ in range(_ROUNDS):
        leaving = _mix(_mix(colours[:, :size, None]) + colours[:, None, size:])
        edges = _mix(leaving + colours[samples, tables] + loops)
        sums = np.concatenate([edges.sum(axis=2), edges.sum(axis=1)], axis=1)
        np.add.at(sums, (samples, tables), _mix(edges))
        colours = _mix(colours + sums)
    return colours


def _in_colour_order(table: Tables, colours: Colours) -> Tables:
    states, actions = np.argsort(colours[: len(table)]), np.argsort(colours[len(table) :])
    return np.argsort(states)[table[np.ix_(states, actions)]]


def _match(table: Tables, colours: Colours, other: Tables, its: Colours) -> bool:
    if not np.array_equal(np.sort(colours), np.sort(its)):
        return False
    if np.array_equal(_in_colour_order(table, colours), _in_colour_order(other, its)):
        return True
    values, counts = np.unique(colours, return_counts=True)
    if counts.max() == 1:
        return False
    tied = values[counts.argmax()]

    def singled_out(of: Tables, old: Colours, place: np.intp) -> Colours:
        return np.asarray(_refined(of[None], (old + (np.arange(len(old)) == place))[None])[0])

    own = singled_out(table, colours, (colours == tied).argmax())
    places = np.flatnonzero(its == tied)
    return any(_match(table, own, other, singled_out(other, its, place)) for place in places)
