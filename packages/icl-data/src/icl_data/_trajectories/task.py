"""The sizes of an in-context task, and the paper's two."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from icl_data._errors import DataError, checked_count, checked_share

_LEAST = {"num_states": 1, "num_actions": 1, "num_demos": 0, "demo_steps": 0, "query_steps": 1}


@dataclass(frozen=True, kw_only=True)
class TrajectoryTask:
    """How one sample is drawn: an automaton, demonstrations of it, and a query.

    Attributes:
        demo_steps: The mean number of actions in a demonstration.
        variation: Each demonstration's length is uniform within this share of `demo_steps`.
        query_steps: The exact number of actions in a query.
        kind: "spanning" is a random spanning tree from state 0 with the other transitions
            uniform, as in the paper's code. "uniform" draws every transition uniformly.
        absorbing: Whether every automaton has exactly one absorbing state.
        hidden: The chance that a state of the query, after its first, is not shown. The QUERY
            token stands in its place, and it is still a target.
        noise: The chance that a demonstration shows another state than the true one. The walk
            goes on from the true one.
        table_in_prompt: Whether the prompt begins with every transition, as `s a s'`.

    Raises:
        DataError: A value is out of range.
    """

    num_states: int
    num_actions: int
    demo_steps: int
    query_steps: int
    num_demos: int = 3
    variation: float = 0.2
    kind: Literal["spanning", "uniform"] = "spanning"
    absorbing: bool = False
    hidden: float = 0.0
    noise: float = 0.0
    table_in_prompt: bool = False

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            object.__setattr__(self, name, checked_count(name, getattr(self, name), least))
        for name in ("variation", "hidden", "noise"):
            object.__setattr__(self, name, checked_share(name, getattr(self, name)))
        if self.kind not in ("spanning", "uniform"):
            raise DataError(f"kind must be 'spanning' or 'uniform', not {self.kind!r}.")
        for name in ("absorbing", "table_in_prompt"):
            if not isinstance(getattr(self, name), bool):
                raise DataError(f"{name} must be True or False, not {getattr(self, name)!r}.")

    @staticmethod
    def preset(name: str, **changes: Any) -> "TrajectoryTask":
        """The task of a name such as "5S5A", for 5 states and 5 actions, with any fields changed.

        "3S3A" and "5S5A" are the paper's. Any other size has the query of "5S5A", and as many
        demonstration steps for each transition. Raises DataError for a name of another form.
        """
        sizes = isinstance(name, str) and re.fullmatch(
            r"([1-9][0-9]?)S([1-9][0-9]?)A", name.upper()
        )
        if not sizes:
            raise DataError(
                f"Unknown task {name!r}. A name is written like 3S3A or 5S5A, with 1 to 99 states "
                "and actions. Or pass a TrajectoryTask."
            )
        # The paper's 99.5% rule cannot size these: with few actions, no length reaches it.
        paper, states, actions = _PRESETS["5S5A"], int(sizes[1]), int(sizes[2])
        steps = round(paper.demo_steps * states * actions / (paper.num_states * paper.num_actions))
        scaled = replace(paper, num_states=states, num_actions=actions, demo_steps=steps)
        return replace(_PRESETS.get(name.upper(), scaled), **changes)


_PRESETS = {
    "3S3A": TrajectoryTask(num_states=3, num_actions=3, demo_steps=30, query_steps=30),
    "5S5A": TrajectoryTask(num_states=5, num_actions=5, demo_steps=90, query_steps=100),
}


def as_task(task: TrajectoryTask | str) -> TrajectoryTask:
    return task if isinstance(task, TrajectoryTask) else TrajectoryTask.preset(task)
