"""Whole trajectory data sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from icl_data._errors import DataError
from icl_data._splits import check_numbers, checked_sizes, stream
from icl_data._trajectories.automata import (
    Disjoint,
    Given,
    fresh_tables,
    given_tables,
    split_tables,
)
from icl_data._trajectories.dataset import TrajectorySet, TrajectorySplits
from icl_data._trajectories.padding import joined, joined_walks
from icl_data._trajectories.task import TrajectoryTask, as_task
from icl_data._trajectories.vocabulary import Vocabulary
from icl_data._trajectories.walks import draw_demonstrations, draw_hidden, draw_queries


def make_trajectories(
    task: TrajectoryTask | str | Sequence[TrajectoryTask | str],
    *,
    sizes: Sequence[int] = (6000, 2000, 2000),
    vocabulary: Vocabulary | None = None,
    seed: int = 0,
    automata: Sequence[Given] | None = None,
    disjoint: Disjoint = "tables",
) -> TrajectorySplits:
    """Draw training, validation and test samples, each from an automaton of its own.

    Where too few automata exist, the splits share them out and repeat their own with fresh walks;
    each set's `num_distinct` says how many it has. The automata do not depend on the task's
    lengths, nor the demonstrations on the query's.

    Args:
        task: A task, or the name of a preset: "3S3A" or "5S5A". A list of them, of different
            sizes, gives a mix in equal parts.
        sizes: The samples in each split. Some may be 0.
        vocabulary: By default the paper's 5 states and 5 actions, widened if the task needs more.
        automata: Automata of any sizes to use in place of random ones. Their start states and
            outputs play no part, and neither do the task's own sizes.
        disjoint: What no two splits have in common: "tables", or tables up to "renaming" of
            states and actions. With "none" they may share automata.

    Raises:
        DataError: A setting is invalid, or there are fewer automata than splits.
    """
    tasks = _tasks(task)
    sizes = checked_sizes(sizes)
    if disjoint not in get_args(Disjoint):
        raise DataError(f"disjoint must be one of {get_args(Disjoint)}, not {disjoint!r}.")
    given = None if automata is None else given_tables(automata)
    if given is not None:
        if len(tasks) > 1:
            raise DataError("Given automata bring their own sizes. Pass one task with them.")
        tasks = [replace(tasks[0], num_states=given.shape[1], num_actions=given.shape[2])]
    _check_size(tasks, sum(sizes))
    tables = []
    for index, own in enumerate(tasks):
        counts = [len(range(index, size, len(tasks))) for size in sizes]
        if not any(counts):
            raise DataError(f"A mix of {len(tasks)} tasks needs a split of as many samples.")
        rng = stream(seed, "automata", index) if index else stream(seed, "automata")
        tables.append(split_tables(own, given, counts, disjoint, rng))
    vocabulary = vocabulary or Vocabulary.covering(*tasks, "5S5A")
    drawing = _Drawing(tasks, tables, vocabulary, seed, None if given is not None else disjoint)
    train, validation, test = (drawing.samples([t[s] for t in tables], s) for s in range(3))
    return TrajectorySplits(train, validation, test, drawing.fresh)


def _check_size(tasks: Sequence[TrajectoryTask], samples: int) -> None:
    each = max(
        2 * (t.num_demos * (t.demo_steps + 1) + t.query_steps) + t.num_states * t.num_actions
        for t in tasks
    )
    advice = "Ask for fewer or shorter samples, and draw new ones with fresh_train."
    check_numbers(samples, each, advice)


def _tasks(task: TrajectoryTask | str | Sequence[TrajectoryTask | str]) -> list[TrajectoryTask]:
    named = [task] if isinstance(task, str) or not isinstance(task, Sequence) else task
    if not named:
        raise DataError("The list of tasks is empty.")
    tasks = [as_task(one) for one in named]
    if len({(one.num_states, one.num_actions) for one in tasks}) < len(tasks):
        raise DataError("Two tasks of the mix have the same numbers of states and actions.")
    if len({(one.hidden, one.noise, one.table_in_prompt) for one in tasks}) > 1:
        raise DataError("The tasks of a mix must agree in hidden, noise and table_in_prompt.")
    return tasks


@dataclass(frozen=True)
class _Drawing:
    tasks: list[TrajectoryTask]
    tables: list[list[NDArray[np.int64]]]  # of each task and split
    vocabulary: Vocabulary
    seed: int
    disjoint: Disjoint | None  # None where the automata were given, and there are no others

    def fresh(self, epoch: int) -> TrajectorySet:
        rng = stream(self.seed, "fresh automata", epoch)
        tables = [
            train
            if self.disjoint is None
            else fresh_tables(task, train, np.concatenate(held_out), self.disjoint, rng)
            for task, (train, *held_out) in zip(self.tasks, self.tables, strict=True)
        ]
        return self.samples(tables, 0, epoch)

    def samples(self, tables: Sequence[NDArray[np.int64]], *key: int) -> TrajectorySet:
        """Walks on the tables of each task."""
        shown, asked, hide, mix = (
            stream(self.seed, purpose, *key)
            for purpose in ("demonstrations", "queries", "hidden", "mix")
        )
        pairs = list(zip(tables, self.tasks, strict=True))
        count = sum(map(len, tables))
        rows = mix.permutation(count) if len(pairs) > 1 else np.arange(count)
        demos = joined_walks([draw_demonstrations(own, task, shown) for own, task in pairs], rows)
        queries = joined_walks([draw_queries(own, t.query_steps, asked) for own, t in pairs], rows)
        sizes = ("num_states", "num_actions", "num_demos", "demo_steps", "query_steps")
        largest = {name: max(getattr(task, name) for task in self.tasks) for name in sizes}
        task = replace(self.tasks[0], **largest)
        hidden = draw_hidden(queries, task.hidden, hide)
        return TrajectorySet(task, self.vocabulary, joined(tables)[rows], demos, queries, hidden)
