"""Whole trajectory data sets."""

from collections.abc import Sequence

from icl_data._errors import DataError, checked_count
from icl_data._splits import check_one_per_split, stream
from icl_data._trajectories.automata import disjoint_tables
from icl_data._trajectories.dataset import TrajectorySet, TrajectorySplits
from icl_data._trajectories.task import TrajectoryTask, as_task
from icl_data._trajectories.vocabulary import Vocabulary
from icl_data._trajectories.walks import draw_demonstrations, draw_queries


def make_trajectories(
    task: TrajectoryTask | str,
    *,
    sizes: Sequence[int] = (6000, 2000, 2000),
    vocabulary: Vocabulary | None = None,
    seed: int = 0,
) -> TrajectorySplits:
    """Draw training, validation and test samples, each from an automaton of its own.

    Where too few automata exist, the splits share them out and repeat their own with fresh walks;
    each set's `num_distinct` says how many it has. The automata do not depend on the task's
    lengths, nor the demonstrations on the query's.

    Args:
        task: A task, or the name of a preset: "3S3A" or "5S5A".
        sizes: The samples in each split. Some may be 0.
        vocabulary: By default the paper's 5 states and 5 actions, widened if the task needs more.

    Raises:
        DataError: A setting is invalid, or there are fewer automata than splits.
    """
    task = as_task(task)
    check_one_per_split("sizes", sizes)
    sizes = [checked_count("A split's size", size) for size in sizes]
    if not any(sizes):
        raise DataError("All three sizes are 0. Ask for at least one sample.")
    vocabulary = vocabulary or Vocabulary.covering(task, "5S5A")
    sets = []
    for split, tables in enumerate(disjoint_tables(task, sizes, stream(seed, "automata"))):
        demonstrations = draw_demonstrations(tables, task, stream(seed, "demonstrations", split))
        queries = draw_queries(tables, task.query_steps, stream(seed, "queries", split))
        sets.append(TrajectorySet(task, vocabulary, tables, demonstrations, queries))
    return TrajectorySplits(*sets)
