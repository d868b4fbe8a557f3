"""A trajectory set as a JSON record and integer arrays. Tokens are rebuilt, not stored."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfa_core import Trajectories
from icl_data._errors import DataError
from icl_data._trajectories.dataset import TrajectorySet
from icl_data._trajectories.task import TrajectoryTask
from icl_data._trajectories.vocabulary import Vocabulary


def pack_trajectories(data: TrajectorySet) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    return {"task": asdict(data.task), "vocabulary": asdict(data.vocabulary)}, {
        "tables": data.tables,
        "demo_states": data.demonstrations.states,
        "demo_actions": data.demonstrations.actions,
        "query_states": data.queries.states,
        "query_actions": data.queries.actions,
    }


def unpack_trajectories(
    record: Mapping[str, Any], arrays: Mapping[str, NDArray[np.int64]]
) -> TrajectorySet:
    task, tables = TrajectoryTask(**record["task"]), arrays["tables"]
    demonstrations = Trajectories(arrays["demo_states"], arrays["demo_actions"])
    queries = Trajectories(arrays["query_states"], arrays["query_actions"])
    if not (
        tables.shape[1:] == (task.num_states, task.num_actions)
        and ((tables >= 0) & (tables < task.num_states)).all()
        and (queries.actions >= 0).all()
        and _follow(demonstrations, tables)
        and _follow(queries, tables)
    ):
        raise DataError("its walks, tables and task do not agree. Generate it again.")
    return TrajectorySet(task, Vocabulary(**record["vocabulary"]), tables, demonstrations, queries)


def _follow(walks: Trajectories, tables: NDArray[np.int64]) -> bool:
    samples = np.arange(len(tables)).reshape(-1, *[1] * (walks.actions.ndim - 1))
    successors = tables[samples, walks.states[..., :-1], walks.actions]
    return bool(((successors == walks.states[..., 1:]) | (walks.actions < 0)).all())
