"""Trajectory samples as the arrays that a trainer reads, beside the automata behind them."""

import operator
from dataclasses import dataclass, replace
from typing import Literal, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dfa_core import Trajectories, solve
from icl_data._errors import DataError, as_data_error
from icl_data._splits import selected_rows, stream
from icl_data._trajectories.automata import first_occurrences
from icl_data._trajectories.task import TrajectoryTask
from icl_data._trajectories.vocabulary import Vocabulary, encode
from icl_data._trajectories.walks import draw_queries


class TrajectorySet:
    """N samples, from `make_trajectories` or `load`. A torch DataLoader takes it as it is.

    Attributes:
        tokens: int64 [N, T], right-padded with `vocabulary.pad`.
        lengths: int64 [N], the tokens before the padding.
        positions: int64 [N, Q], where the query's actions stand. Only these logits are scored.
        targets: int64 [N, Q], the state that follows each: `tokens[n, positions[n] + 1]`.
        tables: int64 [N, states, actions], each sample's true automaton.
        demonstrations: The walks [N, D, L] as states and actions, padded with -1.
        queries: The walks [N, Q].
    """

    def __init__(
        self,
        task: TrajectoryTask,
        vocabulary: Vocabulary,
        tables: NDArray[np.int64],
        demonstrations: Trajectories,
        queries: Trajectories,
    ) -> None:
        if task.num_states > vocabulary.num_states or task.num_actions > vocabulary.num_actions:
            raise DataError(
                f"{vocabulary} is too small for {task.num_states} states and {task.num_actions} "
                "actions. Use Vocabulary.covering(...) with every task of the curriculum."
            )
        self.task, self.vocabulary = task, vocabulary
        self.tables, self.demonstrations, self.queries = tables, demonstrations, queries
        self.tokens, self.lengths = encode(vocabulary, demonstrations, queries)
        self.positions: NDArray[np.int64] = self.lengths[:, None] + np.arange(
            -2 * task.query_steps, 0, 2
        )
        self.targets = queries.states[:, 1:].astype(np.int64).reshape(self.positions.shape)

    def __len__(self) -> int:
        return len(self.tables)

    def __getitem__(self, index: SupportsIndex) -> dict[str, NDArray[np.int64]]:
        """One row of `tokens`, `lengths`, `positions` and `targets`, under those names."""
        row = operator.index(index)
        names = "tokens", "lengths", "positions", "targets"
        return {name: getattr(self, name)[row] for name in names}

    def __repr__(self) -> str:
        return f"<TrajectorySet of {len(self)} samples, {self.num_distinct} distinct automata>"

    @property
    def num_distinct(self) -> int:
        """How many different tables the samples have."""
        return len(first_occurrences(self.tables))

    def solver_predictions(
        self, mode: Literal["free-running", "teacher-forced", "learning"]
    ) -> NDArray[np.int64]:
        """The table solver's answers, [N, Q] like `targets`. Raises DataError for another mode.

        "free-running" goes on from its own answers, as the paper's solver does. "teacher-forced"
        is told each true state, as the models are. "learning" also remembers the query so far,
        and is the ceiling for a teacher-forced model.
        """
        with as_data_error():
            answers = solve(self.demonstrations, self.queries, mode=mode)
        return answers.astype(np.int64).reshape(self.targets.shape)

    def with_query_steps(self, steps: int, *, seed: int = 0) -> "TrajectorySet":
        """The same automata and demonstrations, with fresh queries of another length."""
        task = replace(self.task, query_steps=steps)
        queries = draw_queries(self.tables, task.query_steps, stream(seed, "other queries"))
        return TrajectorySet(task, self.vocabulary, self.tables, self.demonstrations, queries)

    def subset(self, rows: slice | ArrayLike) -> "TrajectorySet":
        """The samples that a slice, a list of row numbers or a Boolean mask [N] selects."""
        chosen = selected_rows(rows, len(self))
        demonstrations, queries = (
            Trajectories(walks.states[chosen], walks.actions[chosen])
            for walks in (self.demonstrations, self.queries)
        )
        tables = self.tables[chosen]
        return TrajectorySet(self.task, self.vocabulary, tables, demonstrations, queries)


@dataclass(frozen=True, eq=False)
class TrajectorySplits:
    """Three sets of one task. No automaton occurs in two of them."""

    train: TrajectorySet
    validation: TrajectorySet
    test: TrajectorySet

    @property
    def task(self) -> TrajectoryTask:
        """The task of the training set."""
        return self.train.task

    @property
    def vocabulary(self) -> Vocabulary:
        """The vocabulary of all three."""
        return self.train.vocabulary
