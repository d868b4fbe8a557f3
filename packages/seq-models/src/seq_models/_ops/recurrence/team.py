# mypy: allow-untyped-decorators
"""Triton kernels for an LSTM whose weights are too large for one multiprocessor.

A team of WIDTH / UNITS consecutive programs owns ROWS sequences of one run. Each keeps the weights
of its UNITS hidden units on the chip, and at every step reads what the whole team wrote at the step
before. So all programs of a team must be resident at once.

A team's counter holds the steps that its programs have finished, added up. None begins a step
before all have finished the last, so the counter reaches n times the team's size exactly when all
have finished n. What they exchange is written once and never again, so one barrier a step will do.

The tensors are those of `kernels`. Tiles are [UNITS, ROWS], since Hopper's products want 64 or more
rows on the left. `counters` are zeros [1 + teams, LINE]; the first is the flag of a fault.

A launch is cooperative and has at most one program for each multiprocessor, so the driver starts it
only when all of it fits, whatever other streams are running. More teams take further launches.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from seq_models._ops.recurrence import tiling
from seq_models._ops.recurrence.kernels import advance, go_back
from seq_models._ops.tiles import product

LINE = tl.constexpr(32)  # a cache line for each counter
_SIZES = ["batch", "steps", "first", "last", "first_team", "patience"]


@triton.jit
def _place(
    counters: tl.tensor, batch: tl.tensor, first_team: tl.tensor, WIDTH: tl.constexpr,
    ROWS: tl.constexpr, UNITS: tl.constexpr,
) -> tuple[tl.tensor, ...]:  # fmt: skip
    team, blocks = first_team + tl.program_id(0) // (WIDTH // UNITS), tl.cdiv(batch, ROWS)
    run = (team // blocks).to(tl.int64)
    row = team % blocks * ROWS + tl.arange(0, ROWS)[None, :]
    unit = tl.program_id(0) % (WIDTH // UNITS) * UNITS + tl.arange(0, UNITS)[:, None]
    return counters + (1 + team) * LINE, run, run * batch + row, row < batch, unit


@triton.jit
def _arrive(counter: tl.tensor) -> None:
    """Publish what this program has stored."""
    tl.debug_barrier()  # one thread counts for all, so it must come after the stores of all
    tl.atomic_add(counter, 1, sem="release", scope="gpu")


@triton.jit
def _wait(counter: tl.tensor, goal: tl.tensor, patience: tl.tensor) -> tl.tensor:
    """Look at the counter until it reaches the goal, at most 1 + `patience` times.

    Returns the patience for the next wait. After one wait in vain it is -1, and no other is long.
    """
    left = patience
    seen = tl.atomic_add(counter, 0, sem="acquire", scope="gpu")
    while (seen < goal) & (left > 0):
        seen = tl.atomic_add(counter, 0, sem="acquire", scope="gpu")
        left -= 1
    tl.debug_barrier()  # one thread looked for all, so it must come before the loads of all
    return tl.where(seen < goal, -1, patience)


@triton.jit
def _shared(at: tl.tensor, live: tl.tensor) -> tl.tensor:
    """What other programs wrote. It bypasses the first cache, which does not see their stores."""
    return tl.load(at, live, 0.0, cache_modifier=".cg")


@triton.jit(do_not_specialize=[*_SIZES, "keep"])
def forward(
    inputs: tl.tensor, weights: tl.tensor, hidden: tl.tensor, cells: tl.tensor, gates: tl.tensor,
    batch: tl.tensor, steps: tl.tensor, first: tl.tensor, last: tl.tensor, keep: tl.tensor,
    counters: tl.tensor, first_team: tl.tensor, patience: tl.tensor, WIDTH: tl.constexpr,
    ROWS: tl.constexpr, UNITS: tl.constexpr,
) -> None:  # fmt: skip
    """See `kernels.forward`."""
    counter, run, sequence, live, unit = _place(counters, batch, first_team, WIDTH, ROWS, UNITS)
    every = tl.arange(0, WIDTH)
    SQUARE: tl.constexpr = WIDTH * WIDTH
    weights += run * 4 * SQUARE + unit * WIDTH + every[None, :]
    inputs += sequence * steps * (4 * WIDTH) + unit
    gates += sequence * steps * (4 * WIDTH) + unit
    hidden += sequence * (steps + 1) * WIDTH
    cells += sequence * (steps * keep + 1) * WIDTH + unit
    c = tl.load(cells + first.to(tl.int64) * keep * WIDTH, live, 0.0)
    w_i, w_f = tl.load(weights), tl.load(weights + SQUARE)
    w_g, w_o = tl.load(weights + 2 * SQUARE), tl.load(weights + 3 * SQUARE)

    # A pipeline would fetch the team's state before the wait for it.
    for step in tl.range(first, last, num_stages=1):
        t = tl.cast(step, tl.int64)
        at = t * (4 * WIDTH)
        i, f = tl.load(inputs + at, live, 0.0), tl.load(inputs + at + WIDTH, live, 0.0)
        g = tl.load(inputs + at + 2 * WIDTH, live, 0.0)
        o = tl.load(inputs + at + 3 * WIDTH, live, 0.0)
        patience = _wait(counter, step * (WIDTH // UNITS), patience)
        h = _shared(hidden + t * WIDTH + every[:, None], live)
        i, f = product(w_i, h, i.to(tl.float32)), product(w_f, h, f.to(tl.float32))
        g, o = product(w_g, h, g.to(tl.float32)), product(w_o, h, o.to(tl.float32))
        i, f, g, o, c, own = advance(i, f, g, o, c, 4)
        tl.store(hidden + (t + 1) * WIDTH + unit, own, live)
        _arrive(counter)
        # Nobody waits for the rest.
        tl.store(cells + (t + 1) * keep * WIDTH, c, live)
        kept = live & (keep != 0)
        tl.store(gates + at, i, kept)
        tl.store(gates + at + WIDTH, f, kept)
        tl.store(gates + at + 2 * WIDTH, g, kept)
        tl.store(gates + at + 3 * WIDTH, o, kept)
    tl.store(counters, 1, patience < 0)


@triton.jit(do_not_specialize=_SIZES)
def backward(
    d_hidden: tl.tensor, weights: tl.tensor, hidden: tl.tensor, cells: tl.tensor, gates: tl.tensor,
    d_inputs: tl.tensor, d_cell: tl.tensor, batch: tl.tensor, steps: tl.tensor, first: tl.tensor,
    last: tl.tensor, counters: tl.tensor, first_team: tl.tensor, patience: tl.tensor,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, UNITS: tl.constexpr,
) -> None:  # fmt: skip
    """See `kernels.backward`. The team exchanges d_inputs."""
    counter, run, sequence, live, unit = _place(counters, batch, first_team, WIDTH, ROWS, UNITS)
    FAN: tl.constexpr = 4 * WIDTH
    every = tl.arange(0, FAN)
    weights += (run * WIDTH + unit) * FAN + every[None, :]
    d_hidden += sequence * steps * WIDTH + unit
    cells += sequence * (steps + 1) * WIDTH + unit
    gates += sequence * steps * FAN + unit
    d_inputs += sequence * steps * FAN
    d_cell += sequence * WIDTH + unit
    d_c = tl.load(d_cell, live, 0.0)
    c = tl.load(cells + last.to(tl.int64) * WIDTH, live, 0.0)
    w = tl.load(weights)

    for done in tl.range(steps - last, steps - first, num_stages=1):
        t = tl.cast(steps - 1 - done, tl.int64)
        at = t * FAN
        d_h = tl.load(d_hidden + t * WIDTH, live, 0.0)
        i, f = tl.load(gates + at, live, 0.0), tl.load(gates + at + WIDTH, live, 0.0)
        g = tl.load(gates + at + 2 * WIDTH, live, 0.0)
        o = tl.load(gates + at + 3 * WIDTH, live, 0.0)
        before = tl.load(cells + t * WIDTH, live, 0.0)
        patience = _wait(counter, done * (WIDTH // UNITS), patience)
        later = _shared(d_inputs + at + FAN + every[:, None], live & (done > 0))
        d_h = product(w, later, d_h.to(tl.float32))
        i, f, g, o = i.to(tl.float32), f.to(tl.float32), g.to(tl.float32), o.to(tl.float32)
        d_i, d_f, d_g, d_o, d_c = go_back(i, f, g, o, before, c, d_h, d_c, 4)
        c = before
        tl.store(d_inputs + at + unit, d_i, live)
        tl.store(d_inputs + at + unit + WIDTH, d_f, live)
        tl.store(d_inputs + at + unit + 2 * WIDTH, d_g, live)
        tl.store(d_inputs + at + unit + 3 * WIDTH, d_o, live)
        _arrive(counter)
    tl.store(d_cell, d_c, live)
    tl.store(counters, 1, patience < 0)


# Looks at a counter before a program gives up. Each is a trip to the second cache, so these take a
# second or more. It is a count and not a time, since other processes may pause the whole grid.
PATIENCE = 1 << 22


_KERNELS = forward, backward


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
    counters = torch.zeros(1 + teams, LINE.value, dtype=torch.int32, device=device)
    kernel = _KERNELS[backward]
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
