"""The two kinds of walk in a sample, and what a task changes or hides of them."""

import numpy as np
from numpy.typing import NDArray

from dfa_core import Trajectories, random_walks
from icl_data._trajectories.padding import walks_by_size
from icl_data._trajectories.task import TrajectoryTask


def draw_demonstrations(
    tables: NDArray[np.int64], task: TrajectoryTask, rng: np.random.Generator
) -> Trajectories:
    """[N, D, L] walks of varied lengths. No start repeats until every state has had its turn."""

    def draw(alike: NDArray[np.int64]) -> Trajectories:
        size = alike.shape[1]
        orders = rng.permuted(np.tile(np.arange(size), (len(alike), 1)), axis=1)
        starts = orders[:, np.arange(task.num_demos) % size]
        spread = int(task.demo_steps * task.variation + 1e-9)  # 100 * 0.29 falls just short of 29
        lengths = task.demo_steps + rng.integers(-spread, spread + 1, size=starts.shape)
        walks = random_walks(alike, starts, lengths, seed=rng)
        if not task.noise or size == 1:
            return walks
        true = walks.states
        other = (true + rng.integers(1, size, true.shape, true.dtype)) % size
        wrong = (rng.random(true.shape) < task.noise) & (true >= 0)
        return Trajectories(np.where(wrong, other, true), walks.actions)

    return walks_by_size(tables, draw)


def draw_queries(tables: NDArray[np.int64], steps: int, rng: np.random.Generator) -> Trajectories:
    """[N, steps] walks, each from a uniformly random state."""

    def draw(alike: NDArray[np.int64]) -> Trajectories:
        return random_walks(alike, rng.integers(alike.shape[1], size=len(alike)), steps, seed=rng)

    return walks_by_size(tables, draw)


def draw_hidden(queries: Trajectories, share: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """[N, Q]: whether the state after each action is not shown."""
    return (rng.random(queries.actions.shape) < share) & (queries.actions >= 0)
