"""Trajectory samples as the arrays that a trainer reads, beside the automata behind them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dfa_core import Trajectories, solve
from icl_data._errors import DataError, checked_count
from icl_data._splits import item_of, selected_rows, stream
from icl_data._trajectories.automata import first_occurrences
from icl_data._trajectories.renaming import is_renamed
from icl_data._trajectories.task import TrajectoryTask
from icl_data._trajectories.vocabulary import Vocabulary, encode
from icl_data._trajectories.voting import solve_by_vote
from icl_data._trajectories.walks import draw_hidden, draw_queries

_MODES = ("free-running", "teacher-forced", "learning")


class TrajectorySet:
    """N samples, from `make_trajectories` or `load`. A torch DataLoader takes it as it is.

    In a mix of sizes, -1 pads the positions, targets, tables and walks of the smaller samples, and
    `task` has the largest of each size.

    Attributes:
        tokens: int64 [N, T], right-padded with `vocabulary.pad`.
        lengths: int64 [N], the tokens before the padding.
        positions: int64 [N, Q], where the query's actions stand. Only these logits are scored.
        targets: int64 [N, Q], the state that follows each, which is the next token unless hidden.
        tables: int64 [N, states, actions], each sample's true automaton.
        demonstrations: The walks [N, D, L] as the prompt shows them, padded with -1.
        queries: The walks [N, Q].
        hidden: Boolean [N, Q], whether each target is missing from the tokens.
    """

    def __init__(
        self,
        task: TrajectoryTask,
        vocabulary: Vocabulary,
        tables: NDArray[np.int64],
        demonstrations: Trajectories,
        queries: Trajectories,
        hidden: NDArray[np.bool_] | None = None,
    ) -> None:
        if task.num_states > vocabulary.num_states or task.num_actions > vocabulary.num_actions:
            raise DataError(
                f"{vocabulary} is too small for {task.num_states} states and {task.num_actions} "
                "actions. Use Vocabulary.covering(...) with every task of the curriculum."
            )
        self.task, self.vocabulary = task, vocabulary
        self.tables, self.demonstrations, self.queries = tables, demonstrations, queries
        self.targets = queries.states[:, 1:].astype(np.int64).reshape(len(tables), task.query_steps)
        self.hidden = (
            np.zeros(self.targets.shape, bool)
            if hidden is None
            else hidden.reshape(self.targets.shape)
        )
        shown = tables if task.table_in_prompt else None
        hidden = self.hidden[:, : queries.actions.shape[1]]
        self.tokens, self.lengths = encode(vocabulary, shown, demonstrations, queries, hidden)
        asked = self.targets >= 0
        first = self.lengths - 2 * asked.sum(axis=1)
        self.positions: NDArray[np.int64] = np.where(
            asked, first[:, None] + 2 * np.arange(task.query_steps), -1
        )

    def __len__(self) -> int:
        return len(self.tables)

    def __getitem__(self, index: SupportsIndex) -> dict[str, NDArray[np.int64]]:
        """One row of `tokens`, `lengths`, `positions` and `targets`, under those names."""
        return item_of(self, index)

    def __repr__(self) -> str:
        return f"<TrajectorySet of {len(self)} samples, {self.num_distinct} distinct automata>"

    @property
    def num_distinct(self) -> int:
        """How many different tables the samples have."""
        return len(first_occurrences(self.tables))

    @property
    def token_names(self) -> tuple[str, ...]:
        """A model of seq-models keeps these, and so can read data of another vocabulary."""
        return self.vocabulary.names

    @property
    def class_names(self) -> tuple[str, ...]:
        """The names of the vocabulary's states."""
        return self.vocabulary.names[: self.vocabulary.num_states]

    @property
    def solver_is_ceiling(self) -> bool:
        """False with noise or hidden states, where a model can infer more than the solver does."""
        return self.task.table_in_prompt or not (self.task.noise or self.task.hidden)

    def solver_predictions(
        self, mode: Literal["free-running", "teacher-forced", "learning"]
    ) -> NDArray[np.int64]:
        """The table solver's answers, [N, Q] like `targets`. Raises DataError for another mode.

        "free-running" goes on from its own answers, as the paper's solver does. "teacher-forced"
        is told each true state, as the models are. "learning" also remembers the query so far,
        and is the ceiling for a teacher-forced model. The solver is not told a hidden state, and
        with noise it takes the successor that is shown most often.
        """
        if mode not in _MODES:
            raise DataError(f"mode must be one of {_MODES}, not {mode!r}.")
        walks, task = (self.demonstrations, self.queries), self.task
        if len(self) and (task.noise or task.hidden or task.table_in_prompt):
            told = ~self.hidden & (mode != "free-running")
            return solve_by_vote(
                self.tables, task.table_in_prompt, *walks, told, mode == "learning"
            )
        answers = solve(*walks, mode=mode)
        return answers.astype(np.int64).reshape(self.targets.shape)

    def with_query_steps(self, steps: int, *, seed: int = 0) -> "TrajectorySet":
        """The same automata and demonstrations, with fresh queries of another length."""
        task = replace(self.task, query_steps=steps)
        queries = draw_queries(self.tables, task.query_steps, stream(seed, "other queries"))
        hidden = draw_hidden(queries, task.hidden, stream(seed, "other hidden"))
        return TrajectorySet(
            task, self.vocabulary, self.tables, self.demonstrations, queries, hidden
        )

    def is_renamed(self, other: "TrajectorySet") -> NDArray[np.bool_]:
        """[N]: whether each sample's automaton is one of the other set's, up to renaming."""
        return is_renamed(self.tables, other.tables)

    def subset(self, rows: slice | ArrayLike) -> "TrajectorySet":
        """The samples that a slice, a list of row numbers or a Boolean mask [N] selects."""
        chosen = selected_rows(rows, len(self))
        demonstrations, queries = (
            Trajectories(walks.states[chosen], walks.actions[chosen])
            for walks in (self.demonstrations, self.queries)
        )
        tables, hidden = self.tables[chosen], self.hidden[chosen]
        return TrajectorySet(self.task, self.vocabulary, tables, demonstrations, queries, hidden)


@dataclass(frozen=True, eq=False)
class TrajectorySplits:
    """Three sets of one task. Unless they were made to share automata, none is in two of them."""

    train: TrajectorySet
    validation: TrajectorySet
    test: TrajectorySet
    _fresh: Callable[[int], TrajectorySet] | None = field(default=None, repr=False)

    @property
    def task(self) -> TrajectoryTask:
        """The task of the training set."""
        return self.train.task

    @property
    def vocabulary(self) -> Vocabulary:
        """The vocabulary of all three."""
        return self.train.vocabulary

    @property
    def renamed_share(self) -> float:
        """The share of test samples whose automaton is a training one, up to renaming.

        Both states and actions may be renamed. It is NaN without test samples.
        """
        renamed = is_renamed(self.test.tables, self.train.tables)
        return float(renamed.mean()) if len(renamed) else np.nan

    def fresh_train(self, epoch: int) -> TrajectorySet:
        """Training samples for one epoch: `train` for epoch 0, and after that new ones.

        Their automata are drawn anew, and kept apart from the other two splits as `train` is.
        Given automata only get new walks. Pass this method as the `train` of a `seq_models.Stage`.

        Raises:
            DataError: These splits did not come straight from `make_trajectories`.
        """
        if self._fresh is None:
            raise DataError("Only splits from make_trajectories can draw fresh samples.")
        return self._fresh(epoch) if checked_count("epoch", epoch) else self.train
