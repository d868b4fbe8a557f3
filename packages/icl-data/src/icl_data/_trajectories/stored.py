"""A trajectory set as a JSON record and integer arrays. Tokens are rebuilt, not stored."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfa_core import Trajectories
from icl_data._errors import DataError
from icl_data._trajectories.dataset import TrajectorySet
from icl_data._trajectories.padding import by_size
from icl_data._trajectories.task import TrajectoryTask
from icl_data._trajectories.vocabulary import Vocabulary

# Left out where they are unused, so that version 0.1 still reads such a file.
_OPTIONS = ("hidden", "noise", "table_in_prompt")


def pack_trajectories(data: TrajectorySet) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    task = {key: value for key, value in asdict(data.task).items() if value or key not in _OPTIONS}
    arrays: dict[str, NDArray[Any]] = {
        "tables": data.tables,
        "demo_states": data.demonstrations.states,
        "demo_actions": data.demonstrations.actions,
        "query_states": data.queries.states,
        "query_actions": data.queries.actions,
    }
    if data.task.hidden:
        arrays["hidden"] = data.hidden
    return {"task": task, "vocabulary": asdict(data.vocabulary)}, arrays


def unpack_trajectories(
    record: Mapping[str, Any], arrays: Mapping[str, NDArray[np.int64]]
) -> TrajectorySet:
    task, tables = TrajectoryTask(**record["task"]), arrays["tables"]
    demonstrations = Trajectories(arrays["demo_states"], arrays["demo_actions"])
    queries = Trajectories(arrays["query_states"], arrays["query_actions"])
    if not (
        tables.shape[1:] == (task.num_states, task.num_actions)
        and _are_whole(tables)
        and (queries.actions[:, :1] >= 0).all()
        and demonstrations.states.max(initial=0) < task.num_states
        and demonstrations.actions.max(initial=0) < task.num_actions
        and (task.noise or _follow(demonstrations, tables))
        and _follow(queries, tables)
    ):
        raise DataError("its walks, tables and task do not agree. Generate it again.")
    hidden = arrays["hidden"].astype(bool) if task.hidden else None
    vocabulary = Vocabulary(**record["vocabulary"])
    return TrajectorySet(task, vocabulary, tables, demonstrations, queries, hidden)


def _are_whole(tables: NDArray[np.int64]) -> bool:
    """Whether each is a complete table, with nothing but padding around it."""
    return all(
        ((alike >= 0) & (alike < alike.shape[1])).all() and (tables[rows] != -1).sum() == alike.size
        for rows, alike in by_size(tables)
    )


def _follow(walks: Trajectories, tables: NDArray[np.int64]) -> bool:
    samples = np.arange(len(tables)).reshape(-1, *[1] * (walks.actions.ndim - 1))
    successors = tables[samples, walks.states[..., :-1], walks.actions]
    return bool(((successors == walks.states[..., 1:]) | (walks.actions < 0)).all())
