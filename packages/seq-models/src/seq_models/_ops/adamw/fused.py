# mypy: allow-untyped-decorators
"""Triton kernels for clipping and AdamW, in three launches whatever the number of runs.

Only `prepare` writes a run's flag and step count, and no program of its launch reads another
run's. Sums are taken in a fixed order, so a result repeats bit for bit.
"""

import math

import triton
import triton.language as tl
from torch import Tensor

from seq_models._ops.adamw import reference
from seq_models._ops.adamw.reference import AdamWSettings, AdamWState

_BLOCK = 1024
_BETA1 = tl.constexpr(reference.BETA1)
_BETA2 = tl.constexpr(reference.BETA2)
_LOG_BETA1 = tl.constexpr(math.log(reference.BETA1))
_LOG_BETA2 = tl.constexpr(math.log(reference.BETA2))
_EPSILON = tl.constexpr(reference.EPSILON)
_CLIP_EPSILON = tl.constexpr(reference.CLIP_EPSILON)


@triton.jit
def _chunk(size: tl.tensor, BLOCK: tl.constexpr) -> tuple[tl.tensor, ...]:
    chunks = tl.cdiv(size, BLOCK)
    run = (tl.program_id(0) // chunks).to(tl.int64)
    column = (tl.program_id(0) % chunks).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    return run, run * size + column, column < size


# Rows of [R, P] start anywhere, so nothing is gained from compiling for aligned addresses.
@triton.jit(do_not_specialize=range(3))
def sum_squares(
    gradients: tl.tensor, sums: tl.tensor, size: tl.tensor, BLOCK: tl.constexpr
) -> None:
    """sums [R, chunks]: the squared norm of each chunk of a run's gradients."""
    _, at, inside = _chunk(size, BLOCK)
    gradient = tl.load(gradients + at, inside, 0.0)
    tl.store(sums + tl.program_id(0), tl.sum(gradient * gradient))


@triton.jit(do_not_specialize=range(8))
def prepare(
    sums: tl.tensor, steps: tl.tensor, active: tl.tensor, learning_rate: tl.tensor,
    weight_decay: tl.tensor, clip_norm: tl.tensor, factors: tl.tensor, chunks: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """factors [R, 4]: clipping, decay, the corrected rate and the squares' bias correction."""
    run = tl.program_id(0).to(tl.int64)
    total = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, chunks, BLOCK):
        chunk = start + tl.arange(0, BLOCK)
        total += tl.load(sums + run * chunks + chunk, chunk < chunks, 0.0)
    norm = tl.sqrt(tl.sum(total))
    going = tl.load(active + run) & (norm < float("inf"))  # false for NaN too
    count = tl.load(steps + run) + going.to(tl.int64)
    tl.debug_barrier()  # every thread has read what one of them now overwrites
    tl.store(active + run, going)
    tl.store(steps + run, count)
    rate = tl.load(learning_rate + run)
    # In float32, 1 - 0.999 ** 1 would keep only four digits.
    bias1 = 1 - tl.exp(tl.maximum(count, 1).to(tl.float64) * _LOG_BETA1)
    bias2 = 1 - tl.exp(tl.maximum(count, 1).to(tl.float64) * _LOG_BETA2)
    tl.store(factors + 4 * run, tl.minimum(tl.load(clip_norm + run) / (norm + _CLIP_EPSILON), 1.0))
    tl.store(factors + 4 * run + 1, 1 - rate * tl.load(weight_decay + run))
    tl.store(factors + 4 * run + 2, rate / bias1.to(tl.float32))
    tl.store(factors + 4 * run + 3, bias2.to(tl.float32))


@triton.jit(do_not_specialize=range(7))
def update(
    parameters: tl.tensor, means: tl.tensor, squares: tl.tensor, gradients: tl.tensor,
    active: tl.tensor, factors: tl.tensor, size: tl.tensor, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """Writes nothing of an inactive run."""
    run, at, inside = _chunk(size, BLOCK)
    factors += 4 * run
    if tl.load(active + run):
        gradient = tl.load(gradients + at, inside, 0.0) * tl.load(factors)
        mean = tl.load(means + at, inside, 0.0) * _BETA1 + gradient * (1 - _BETA1)
        square = tl.load(squares + at, inside, 0.0) * _BETA2 + gradient * gradient * (1 - _BETA2)
        spread = tl.sqrt(square / tl.load(factors + 3)) + _EPSILON
        decayed = tl.load(parameters + at, inside, 0.0) * tl.load(factors + 1)
        tl.store(parameters + at, decayed - tl.load(factors + 2) * mean / spread, inside)
        tl.store(means + at, mean, inside)
        tl.store(squares + at, square, inside)


def adamw(state: AdamWState, gradients: Tensor, settings: AdamWSettings) -> None:
    """See `reference.adamw`."""
    runs, size = gradients.shape
    chunks = -(-size // _BLOCK)
    gradients = gradients.contiguous()
    sums, factors = gradients.new_empty(runs, chunks), gradients.new_empty(runs, 4)
    per_run = [values.contiguous() for values in settings]
    sum_squares[(runs * chunks,)](gradients, sums, size, _BLOCK)
    prepare[(runs,)](sums, state.steps, state.active, *per_run, factors, chunks, _BLOCK)
    update[(runs * chunks,)](
        state.parameters, state.mean, state.square, gradients, state.active, factors, size, _BLOCK
    )
