"""The in-context paper's rule for how long demonstrations must be."""

from __future__ import annotations

from bisect import bisect_left
from typing import Literal

import numpy as np

from .._errors import AutomatonError, brief, generator, whole_number
from .._limits import DEMONSTRATION_STEPS, WALKED_STEPS
from .._types import Seed
from .sampling import random_tables, random_walks
from .solver import solve
from .trajectories import Trajectories


def shortest_demonstration_length(
    num_states: int,
    num_actions: int,
    *,
    seed: Seed,
    target: float = 0.995,
    demonstrations: int = 3,
    query_length: int = 100,
    samples: int = 10_000,
    kind: Literal["spanning", "uniform"] = "spanning",
) -> int:
    """The steps a demonstration needs for the free-running solver to get `target` of steps right.

    It is an estimate on `samples` random automata. Demonstrations start in different states, as far
    as there are enough, and the query in a random one. Every length is scored on prefixes of the
    same walks, and the crossing is found by doubling and then bisection.

    Raises:
        AutomatonError: An argument is out of range, or no length within the limit on steps reaches
            the target, as when queries visit states that the demonstrations cannot reach.
    """
    if not isinstance(target, int | float) or not 0 < target <= 1:
        raise AutomatonError(f"target must be above 0 and at most 1, not {brief(target)}.")
    rng, count = generator(seed), whole_number(demonstrations, "demonstrations", 1)
    tables = random_tables(
        whole_number(samples, "samples", 1), num_states, num_actions, seed=rng, kind=kind
    )
    orders = rng.permuted(np.tile(np.arange(num_states), (samples, 1)), axis=1)
    walks = random_walks(tables, orders[:, np.arange(count) % num_states], 1, seed=rng)
    starts = rng.integers(num_states, size=samples)
    queries = random_walks(tables, starts, whole_number(query_length, "query_length", 1), seed=rng)

    def accuracy(steps: int) -> float:
        shown = Trajectories(walks.states[..., : steps + 1], walks.actions[..., :steps])
        return float((solve(shown, queries, mode="free-running") == queries.states[:, 1:]).mean())

    length = 1
    while (reached := accuracy(length)) < target:
        subject = f"The solver reaches only {reached:.2%} at {length:,} steps, and going on"
        DEMONSTRATION_STEPS.check(2 * length, subject)
        WALKED_STEPS.check(2 * length * count * samples, subject)
        more = random_walks(tables, walks.states[..., -1], length, seed=rng)
        walks = Trajectories(
            np.concatenate([walks.states, more.states[..., 1:]], axis=-1),
            np.concatenate([walks.actions, more.actions], axis=-1),
        )
        length *= 2
    return bisect_left(
        range(length), True, length // 2, key=lambda steps: accuracy(steps) >= target
    )
