"""Random transition tables and random walks on them, a whole batch at a time."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._algorithms.components import absorbing_mask
from .._errors import AutomatonError, brief, check_range, generator, integer_array, whole_number
from .._types import Ints, Seed
from .trajectories import Trajectories


def random_tables(
    count: int,
    num_states: int,
    num_actions: int,
    *,
    seed: Seed,
    kind: Literal["spanning", "uniform"] = "spanning",
    absorbing: bool = False,
) -> Ints:
    """Draw independent transition tables, as int64 [count, num_states, num_actions].

    Args:
        kind: "spanning" is the in-context paper's: a random spanning tree from state 0, and the
            other transitions uniform. "uniform" draws every transition uniformly.
        absorbing: Overwrite one random row with loops, which may cut the tree, and draw again
            wherever another state is absorbing too, so that exactly one is.

    Raises:
        AutomatonError: A size is not positive, or the kind is unknown.
    """
    if kind not in ("spanning", "uniform"):
        raise AutomatonError(f"kind must be 'spanning' or 'uniform', not {brief(kind)}.")
    row = whole_number(num_states, "num_states", 1), whole_number(num_actions, "num_actions", 1)
    tables = np.empty((whole_number(count, "count"), *row), np.int64)
    rng, missing = generator(seed), np.arange(count)
    while len(missing):
        drawn = rng.integers(num_states, size=(len(missing), *row))
        if kind == "spanning":
            _plant_trees(drawn, rng)
        if absorbing:
            sinks = rng.integers(num_states, size=len(drawn))
            drawn[np.arange(len(drawn)), sinks] = sinks[:, None]
        tables[missing] = drawn
        missing = missing[(absorbing_mask(drawn).sum(axis=1) != 1) & bool(absorbing)]
    return tables


def _plant_trees(tables: Ints, rng: np.random.Generator) -> None:
    """Hang the states, in random order, each from a random tree state with an unused action."""
    count, size, width = tables.shape
    rows = np.arange(count)
    children = rng.permuted(np.tile(np.arange(1, size), (count, 1)), axis=1)
    actions = rng.permuted(np.broadcast_to(np.arange(width), tables.shape), axis=2)
    used = np.zeros((count, size), np.int64)
    # The first `open_count` entries of a row are the tree states with an action to spare.
    open_states, open_count = np.zeros((count, size), np.int64), np.ones(count, np.int64)
    for child in children.T:
        slot = rng.integers(open_count)
        parent = open_states[rows, slot]
        tables[rows, parent, actions[rows, parent, used[rows, parent]]] = child
        used[rows, parent] += 1
        full = used[rows, parent] == width
        open_states[rows, np.where(full, slot, open_count)] = child
        open_count += ~full


def random_walks(
    tables: ArrayLike, starts: ArrayLike, lengths: ArrayLike, *, seed: Seed
) -> Trajectories:
    """Walk each table with uniformly random actions.

    Args:
        tables: Integers [N, states, actions].
        starts: The first states: [N] for one walk on each table, or [N, D] for D.
        lengths: The number of steps: one number, or an array that broadcasts to `starts`.

    Returns:
        int32 states [*starts.shape, T + 1] and actions [*starts.shape, T], where T is the
        greatest length.

    Raises:
        AutomatonError: The shapes do not match, or a state or length is out of range.
    """
    tables, starts = integer_array(tables, "tables"), integer_array(starts, "starts")
    lengths = integer_array(lengths, "lengths")
    if tables.ndim != 3 or 0 in tables.shape[1:] or starts.shape[:1] != tables.shape[:1]:
        raise AutomatonError(
            f"tables has shape {tables.shape} and starts {starts.shape}, but they must be "
            "[N, states, actions] and [N] or [N, D]."
        )
    count, size, width = tables.shape
    check_range(tables, "tables", 0, size)
    check_range(starts, "starts", 0, size)
    check_range(lengths, "lengths", 0, 2**31)
    steps = int(lengths.max(initial=0))
    try:
        lengths = np.broadcast_to(lengths, starts.shape)
    except ValueError:
        raise AutomatonError(
            f"lengths has shape {lengths.shape}, which does not broadcast to starts {starts.shape}."
        ) from None
    # Time comes first while walking, so that each step reads and writes contiguous memory.
    actions = generator(seed).integers(width, size=(steps, *starts.shape), dtype=np.int32)
    states = np.empty((steps + 1, *starts.shape), np.int32)
    states[0] = starts
    flat = tables.ravel()
    offsets = (np.arange(count) * size * width).reshape(-1, *[1] * (starts.ndim - 1))
    for step in range(steps):
        states[step + 1] = flat[offsets + states[step] * width + actions[step]]
    states, actions = np.moveaxis(states, 0, -1).copy(), np.moveaxis(actions, 0, -1).copy()
    padding = np.arange(steps) >= lengths[..., None]
    states[..., 1:][padding] = actions[padding] = -1
    return Trajectories(states, actions)
