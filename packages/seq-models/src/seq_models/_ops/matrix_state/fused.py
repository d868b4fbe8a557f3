# mypy: allow-untyped-decorators
"""Triton kernels for the matrix-state recurrence: a program walks one head of one sequence.

The state stays in registers, in float32. A step is one write, and it loads the inputs of the next
step before it computes, to hide their latency. The forward kernel keeps the state at the start of
every span of writes, and the backward kernel computes the others again, one span at a time.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from seq_models._ops.matrix_state.reference import EPSILON, READ_EPSILON
from seq_models._ops.tiles import aligned

SPAN = 32

_SPAN = tl.constexpr(SPAN)
_EPSILON, _READ_EPSILON = tl.constexpr(EPSILON), tl.constexpr(READ_EPSILON)
_FREE = ["length", "heads", "writes", "size", "erase", "keep"]


@triton.jit
def _place(step: tl.tensor, sizes: tl.tuple) -> tuple[tl.tensor, ...]:
    """The row of this program's head at this step, and which of its token's writes this is."""
    length, heads, writes, _ = sizes
    program = tl.program_id(0).to(tl.int64)
    return (program // heads * length + step // writes) * heads + program % heads, step % writes


@triton.jit
def _fetch(
    inputs: tl.tuple,
    step: tl.tensor,
    sizes: tl.tuple,
    BLOCK: tl.constexpr,
) -> tuple[tl.tensor, ...]:
    """The query, key, value, strength and decay of a step, or of the nearest one that exists."""
    qkv, strength, decay = inputs
    length, _, writes, size = sizes
    row, n = _place(tl.minimum(tl.maximum(step, 0), length * writes - 1), sizes)
    lane = tl.arange(0, BLOCK)
    x, live = qkv + row * (1 + 2 * writes) * size + lane, lane < size
    q, k = tl.load(x, live, 0.0), tl.load(x + (1 + n) * size, live, 0.0)
    v = tl.load(x + (1 + writes + n) * size, live, 0.0)
    return q, k, v, tl.load(strength + row * writes + n), tl.load(decay + row, n == 0, 1.0)


@triton.jit
def _unit(x: tl.tensor, erase: tl.tensor) -> tuple[tl.tensor, ...]:
    x = x.to(tl.float32)
    factor = tl.where(erase != 0, tl.rsqrt(tl.sum(x * x) + _EPSILON), 1.0)
    return x * factor, factor


@triton.jit
def _read(state: tl.tensor, query: tl.tensor, size: tl.tensor) -> tuple[tl.tensor, ...]:
    """The RMS norm of query @ state, and its factor."""
    read = tl.sum(query[:, None] * state, 0)
    factor = tl.rsqrt(tl.sum(read * read) / size + _READ_EPSILON)
    return read * factor, factor


@triton.jit
def _write(state: tl.tensor, now: tl.tuple, erase: tl.tensor) -> tuple[tl.tensor, ...]:
    """The next state, and the value less what was erased."""
    _, k, v, beta, a = now
    key, _ = _unit(k, erase)
    change = v.to(tl.float32) - erase * a * tl.sum(key[:, None] * state, 0)
    return a * state + key[:, None] * (beta * change)[None, :], change


@triton.jit
def _square(size: tl.tensor, BLOCK: tl.constexpr) -> tuple[tl.tensor, ...]:
    """A tile's offsets; then the offsets and the mask of this program's state in [., D, D]."""
    i, j = tl.arange(0, BLOCK)[:, None], tl.arange(0, BLOCK)[None, :]
    own = (tl.program_id(0).to(tl.int64) * size + i) * size + j
    return i * BLOCK + j, own, (i < size) & (j < size)


@triton.jit(do_not_specialize=_FREE)
def forward(
    qkv: tl.tensor, strength: tl.tensor, decay: tl.tensor, states: tl.tensor, starts: tl.tensor,
    out: tl.tensor, length: tl.tensor, heads: tl.tensor, writes: tl.tensor, size: tl.tensor,
    erase: tl.tensor, keep: tl.tensor, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """Advance states [R B H, D, D] in place. With `keep`, fill starts [R B H, spans, BLOCK^2]."""
    inputs, sizes = (qkv, strength, decay), (length, heads, writes, size)
    tile, own, inside = _square(size, BLOCK)
    lane, spans = tl.arange(0, BLOCK), tl.cdiv(length * writes, _SPAN)
    state = tl.load(states + own, inside, 0.0)
    now = _fetch(inputs, 0, sizes, BLOCK)
    for span in range(spans):
        if keep:
            kept = tl.program_id(0).to(tl.int64) * spans + span
            tl.store(starts + kept * BLOCK * BLOCK + tile, state)
        for step in range(span * _SPAN, tl.minimum((span + 1) * _SPAN, length * writes)):
            following = _fetch(inputs, step + 1, sizes, BLOCK)
            state, _change = _write(state, now, erase)
            query, _factor = _unit(now[0], erase)
            row, n = _place(step, sizes)
            read, _factor = _read(state, query, size)
            tl.store(out + row * size + lane, read, (lane < size) & (n == writes - 1))
            now = following
    tl.debug_barrier()  # every thread has read the first state
    tl.store(states + own, state, inside)


@triton.jit
def _unit_back(
    d_unit: tl.tensor, unit: tl.tensor, factor: tl.tensor, erase: tl.tensor
) -> tl.tensor:
    return (d_unit - unit * erase * tl.sum(d_unit * unit)) * factor


@triton.jit
def _step_back(
    d_state: tl.tensor, before: tl.tensor, now: tl.tuple, d_read: tl.tensor, size: tl.tensor,
    erase: tl.tensor,
) -> tuple[tl.tensor, ...]:  # fmt: skip
    """The gradients of the earlier state and of the five inputs."""
    q, k, _, beta, a = now
    after, change = _write(before, now, erase)
    query, of_query = _unit(q, erase)
    key, of_key = _unit(k, erase)
    read, of_read = _read(after, query, size)
    d_read = (d_read - read * (tl.sum(d_read * read) / size)) * of_read
    d_state += query[:, None] * d_read[None, :]
    d_added = tl.sum(key[:, None] * d_state, 0)
    d_erased = -beta * erase * d_added
    d_key = tl.sum(d_state * (beta * change)[None, :] + before * (a * d_erased)[None, :], 1)
    d_state += key[:, None] * d_erased[None, :]
    d_q = _unit_back(tl.sum(after * d_read[None, :], 1), query, of_query, erase)
    d_k, d_decay = _unit_back(d_key, key, of_key, erase), tl.sum(tl.sum(d_state * before, 1))
    return a * d_state, d_q, d_k, beta * d_added, tl.sum(d_added * change), d_decay


@triton.jit(do_not_specialize=_FREE[:-1])
def backward(
    qkv: tl.tensor, strength: tl.tensor, decay: tl.tensor, starts: tl.tensor, d_out: tl.tensor,
    d_qkv: tl.tensor, d_strength: tl.tensor, d_decay: tl.tensor, d_states: tl.tensor,
    scratch: tl.tensor, length: tl.tensor, heads: tl.tensor, writes: tl.tensor, size: tl.tensor,
    erase: tl.tensor, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """Take d_states back in place, and fill the others. scratch is [R B H, SPAN, BLOCK^2]."""
    inputs, sizes = (qkv, strength, decay), (length, heads, writes, size)
    tile, own, inside = _square(size, BLOCK)
    lane, spans = tl.arange(0, BLOCK), tl.cdiv(length * writes, _SPAN)
    program, live = tl.program_id(0).to(tl.int64), lane < size
    scratch += program * _SPAN * BLOCK * BLOCK
    d_state = tl.load(d_states + own, inside, 0.0)
    for spans_done in range(spans):
        span = spans - 1 - spans_done
        first = span * _SPAN
        count = tl.minimum(_SPAN, length * writes - first)
        state = tl.load(starts + (program * spans + span) * BLOCK * BLOCK + tile)
        now = _fetch(inputs, first, sizes, BLOCK)
        for s in range(count - 1):
            following = _fetch(inputs, first + s + 1, sizes, BLOCK)
            tl.store(scratch + s * BLOCK * BLOCK + tile, state)
            state, _change = _write(state, now, erase)
            now = following
        tl.debug_barrier()  # a thread may load what another has stored
        for done in range(count):
            s = count - 1 - done
            row, n = _place(first + s, sizes)
            reads = live & (n == writes - 1)
            d_read = tl.load(d_out + row * size + lane, reads, 0.0).to(tl.float32)
            preceding = _fetch(inputs, first + s - 1, sizes, BLOCK)
            earlier = tl.load(scratch + (s - 1) * BLOCK * BLOCK + tile, s > 0, 0.0)
            d_state, d_q, d_k, d_v, d_beta, d_a = _step_back(
                d_state, state, now, d_read, size, erase
            )
            d_x = d_qkv + row * (1 + 2 * writes) * size + lane
            tl.store(d_x, d_q, reads)
            tl.store(d_x + (1 + n) * size, d_k, live)
            tl.store(d_x + (1 + writes + n) * size, d_v, live)
            tl.store(d_strength + row * writes + n, d_beta)
            tl.store(d_decay + row, d_a, n == 0)
            state, now = earlier, preceding
        tl.debug_barrier()
    tl.store(d_states + own, d_state, inside)


# A tile's side, and the warps that hold it.
_WARPS = {16: 1, 32: 2, 64: 8}


def _block(qkv: Tensor) -> int:
    return min(block for block in _WARPS if block >= qkv.shape[5])


def _launch(kernel: Any, tensors: tuple[Tensor, ...], *flags: bool) -> None:
    """The first tensor is qkv."""
    (runs, batch, length, heads, packed, size), block = tensors[0].shape, _block(tensors[0])
    sizes = (length, heads, packed // 2, size, *map(int, flags))
    kernel[(runs * batch * heads,)](*tensors, *sizes, BLOCK=block, num_warps=_WARPS[block])


class _Walk(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, qkv: Tensor, beta: Tensor, decay: Tensor, start: Tensor, erase: bool, keep: bool
    ) -> tuple[Tensor, Tensor]:
        inputs = tuple(map(aligned, (qkv, beta, decay)))
        spans = triton.cdiv(beta.shape[2] * beta.shape[4], SPAN) if keep else 1
        starts = start.new_empty(*start.shape[:3], spans, _block(qkv) ** 2)
        state = start.clone(memory_format=torch.contiguous_format)
        out = qkv.new_empty(*qkv.shape[:4], qkv.shape[5])
        _launch(forward, (*inputs, state, starts, out), erase, keep)
        ctx.save_for_backward(*inputs, starts)
        ctx.erase = erase
        return out, state

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor, d_last: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, starts = ctx.saved_tensors
        d_state = d_last.clone(memory_format=torch.contiguous_format)
        gradients = (*map(torch.empty_like, inputs), d_state)
        scratch = starts.new_empty(*starts.shape[:3], SPAN, starts.shape[4])
        tensors = (*inputs, starts, aligned(d_out), *gradients, scratch)
        _launch(backward, tensors, ctx.erase)
        return *gradients, None, None


def matrix_state(
    qkv: Tensor, strength: Tensor, decay: Tensor | None, state: Tensor, erase: bool
) -> tuple[Tensor, Tensor]:
    """See `reference.matrix_state`. D is at most 64, and qkv is float32 or bf16."""
    if decay is None:
        decay = strength.new_ones(strength.shape[:4])
    others = (x.float() for x in (strength, decay, state))
    out, last = _Walk.apply(qkv, *others, erase, torch.is_grad_enabled())  # type: ignore[no-untyped-call]
    return out, last
