"""Token ids, and the layout `demo SEP demo SEP demo SEP QUERY s0 a0 s1 ...`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dfa_core import Trajectories
from icl_data._errors import DataError, checked_count
from icl_data._trajectories.task import TrajectoryTask, as_task


@dataclass(frozen=True)
class Vocabulary:
    """State i is token i and class i; action a is token `num_states + a`; three markers follow.

    A smaller task uses the first states and actions, so one vocabulary serves a curriculum. The
    default is the paper's: 13 tokens and 5 classes.
    """

    num_states: int = 5
    num_actions: int = 5

    def __post_init__(self) -> None:
        for name in ("num_states", "num_actions"):
            object.__setattr__(self, name, checked_count(name, getattr(self, name), 1))

    @staticmethod
    def covering(*tasks: TrajectoryTask | str) -> "Vocabulary":
        """The smallest vocabulary that serves all these tasks or preset names."""
        if not tasks:
            raise DataError("Vocabulary.covering needs at least one task.")
        sizes = [as_task(task) for task in tasks]
        return Vocabulary(max(t.num_states for t in sizes), max(t.num_actions for t in sizes))

    @property
    def separator(self) -> int:
        """The token that ends each demonstration."""
        return self.num_states + self.num_actions

    @property
    def query(self) -> int:
        """The token before the query's first state."""
        return self.separator + 1

    @property
    def pad(self) -> int:
        """The token that fills a row after its last state."""
        return self.separator + 2

    @property
    def size(self) -> int:
        """The number of tokens: a model's `vocab_size`. Its `num_classes` is `num_states`."""
        return self.separator + 3

    @property
    def names(self) -> tuple[str, ...]:
        """A short name for each token, for axes and printing: s0, ..., a0, ..., SEP, QUERY, PAD."""
        states = (f"s{state}" for state in range(self.num_states))
        actions = (f"a{action}" for action in range(self.num_actions))
        return (*states, *actions, "SEP", "QUERY", "PAD")


def encode(
    vocabulary: Vocabulary,
    tables: NDArray[np.int64] | None,
    demonstrations: Trajectories,
    queries: Trajectories,
    hidden: NDArray[np.bool_],
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Any tables to show, demonstrations and queries -> padded tokens [N, T] and lengths [N]."""
    count, demos, steps = demonstrations.actions.shape
    # Every walk first gets a slot of full width, with -1 in its gaps; one mask then closes them.
    narrow = np.min_scalar_type(-vocabulary.size)
    shown = np.full((count, demos, 2 * steps + 2), vocabulary.separator, narrow)
    asked = np.full((count, 2 * queries.actions.shape[1] + 2), vocabulary.query, narrow)
    for slots, walks in ((shown[..., :-1], demonstrations), (asked[..., 1:], queries)):
        slots[..., ::2] = walks.states
        slots[..., 1::2] = np.where(walks.actions < 0, -1, walks.actions + vocabulary.num_states)
    shown[shown[..., 0] < 0] = -1  # in a mix, a demonstration that this sample does not have
    asked[:, 3::2][hidden] = vocabulary.query
    parts = [shown.reshape(count, demos * shown.shape[2]), asked]
    if tables is not None:
        parts.insert(0, _listed(vocabulary, tables).astype(narrow))
    spaced = np.concatenate(parts, axis=1)
    filled = spaced >= 0
    lengths = filled.sum(axis=1, dtype=np.int64)
    tokens = np.full((count, lengths.max(initial=0)), vocabulary.pad, narrow)
    tokens[np.arange(tokens.shape[1]) < lengths[:, None]] = spaced[filled]
    return tokens.astype(np.int64), lengths


def _listed(vocabulary: Vocabulary, tables: NDArray[np.int64]) -> NDArray[np.int64]:
    """`s a s'` for each transition in order, then SEP."""
    _, states, actions = np.indices(tables.shape)
    triples = np.stack([states, actions + vocabulary.num_states, tables], axis=-1)
    triples[tables < 0] = -1
    rows = triples.reshape(len(tables), 3 * tables.shape[1] * tables.shape[2])
    return np.pad(rows, ((0, 0), (0, 1)), constant_values=vocabulary.separator)
