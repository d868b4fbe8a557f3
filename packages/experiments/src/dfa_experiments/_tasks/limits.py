"""The largest built-in task that a study may ask for, checked before any of it is drawn."""

from collections.abc import Sequence

from dfa_experiments._base.errors import ExperimentError
from icl_data import TrajectoryTask

_MOST_TOKENS_IN_A_SAMPLE = 50_000
_MOST_TOKENS = 500_000_000
_BYTES_PER_TOKEN = 16  # its state or action, and the token itself


def check_size(
    name: str, tasks: Sequence[TrajectoryTask], sizes: Sequence[int], test_steps: int | None
) -> None:
    each, samples = max(map(_tokens, tasks)), sum(sizes)
    tables = max(task.num_states * task.num_actions for task in tasks)
    total = samples * max(each, tables) + sizes[-1] * 2 * (test_steps or 0)
    if each > _MOST_TOKENS_IN_A_SAMPLE or total > _MOST_TOKENS:
        raise ExperimentError(
            f"The task {name} is too large: {samples:,} samples of about {each:,} tokens need "
            f"{total * _BYTES_PER_TOKEN / 1e9:,.1f} GB before any model sees them. The limits are "
            f"{_MOST_TOKENS_IN_A_SAMPLE:,} tokens in a training sample and {_MOST_TOKENS:,} in "
            "all. Lower task.demo_steps or the numbers of samples; task.fresh=true draws new "
            "ones every epoch."
        )


def check_tokens(name: str, total: int) -> None:
    if total > _MOST_TOKENS:
        raise ExperimentError(
            f"The task {name} is too large: it needs {total * _BYTES_PER_TOKEN / 1e9:,.1f} GB "
            f"before any model sees it, and the limit is {_MOST_TOKENS * _BYTES_PER_TOKEN / 1e9:g} "
            "GB. Ask for fewer or shorter samples."
        )


def _tokens(task: TrajectoryTask) -> int:
    table = 3 * task.num_states * task.num_actions * task.table_in_prompt
    return table + 2 * (task.num_demos * (task.demo_steps + 1) + task.query_steps)
