"""The two kinds of walk in a sample."""

import numpy as np
from numpy.typing import NDArray

from dfa_core import Trajectories, random_walks
from icl_data._trajectories.task import TrajectoryTask


def draw_demonstrations(
    tables: NDArray[np.int64], task: TrajectoryTask, rng: np.random.Generator
) -> Trajectories:
    """[N, D, L] walks of varied lengths. No start repeats until every state has had its turn."""
    orders = rng.permuted(np.tile(np.arange(task.num_states), (len(tables), 1)), axis=1)
    starts = orders[:, np.arange(task.num_demos) % task.num_states]
    spread = int(task.demo_steps * task.variation + 1e-9)  # 100 * 0.29 falls just short of 29
    lengths = task.demo_steps + rng.integers(-spread, spread + 1, size=starts.shape)
    return random_walks(tables, starts, lengths, seed=rng)


def draw_queries(tables: NDArray[np.int64], steps: int, rng: np.random.Generator) -> Trajectories:
    """[N, steps] walks, each from a uniformly random state."""
    return random_walks(tables, rng.integers(tables.shape[1], size=len(tables)), steps, seed=rng)
