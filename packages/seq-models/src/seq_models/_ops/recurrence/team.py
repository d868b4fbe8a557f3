"""The launches of the LSTM whose weights stay resident across a team of programs.

A launch is cooperative and has at most one program for each multiprocessor, so the driver starts it
only when all of it fits, whatever other streams are running. More teams take further launches.
"""

import torch
from torch import Tensor

from seq_models._ops.recurrence import team_kernels, tiling

# Looks at a counter before a program gives up. Each is a trip to the second cache, so these take a
# second or more. It is a count and not a time, since other processes may pause the whole grid.
PATIENCE = 1 << 22


def spans(steps: int) -> list[tuple[int, int]]:
    """The steps of each launch. Where programs run one after another, it must be a single one."""
    return [(0, steps)]


def walk(tensors: tuple[Tensor, ...], gates: int, *extra: int, backward: bool) -> None:
    """See `fused.walk`. If a team loses a member, the stream ends in an error."""
    (runs, batch, steps, _), device = tensors[0].shape, tensors[0].device
    plan = tiling.team_tiling(device, tensors[2].shape[3])
    assert plan is not None and gates == 4
    size, teams = plan.WIDTH // plan.UNITS, runs * -(-batch // plan.ROWS)
    at_once = max(1, tiling.multiprocessors(device) // size)
    # Each call has its own, so calls on other streams and replays of a graph start from zero.
    counters = torch.zeros(1 + teams, team_kernels.LINE.value, dtype=torch.int32, device=device)
    kernel = team_kernels.backward if backward else team_kernels.forward
    for first_team in range(0, teams, at_once):
        for first, last in reversed(spans(steps)) if backward else spans(steps):
            kernel[(min(at_once, teams - first_team) * size,)](
                *tensors, batch, steps, first, last, *extra, counters, first_team, PATIENCE,
                **plan._asdict(), num_stages=1, launch_cooperative_grid=True,
            )  # fmt: skip
    torch._assert_async(
        counters[0, 0] == 0,
        "A program of the resident LSTM waited in vain for its team. "
        "Take resident-lstm out of SEQ_MODELS_KERNELS.",
    )
