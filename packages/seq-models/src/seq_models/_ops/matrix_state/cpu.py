"""The matrix-state recurrence on the CPU. Its arithmetic is in float32, for bf16 inputs too."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from seq_models._ops.backend import note_backend
from seq_models._ops.matrix_state import cpu_kernels
from seq_models._ops.matrix_state.cpu_kernels import CHUNK, Scratch
from seq_models._ops.simd import Floats, array, empty
from seq_models._ops.simd.vectors import LANES
from seq_models._ops.threads import spread

# What a write costs for each entry of the state, in the multiply-adds of a matrix product.
_COST = 16


def matrix_state(
    qkv: Tensor, strength: Tensor, decay: Tensor | None, state: Tensor, erase: bool
) -> tuple[Tensor, Tensor]:
    """See `reference.matrix_state`."""
    note_backend("matrix_state", "numba")
    size = qkv.shape[-1]
    if spare := -size % LANES:  # rows and columns of zeros stay zero
        qkv, state = F.pad(qkv, (0, spare)), F.pad(state, (0, spare, 0, -size % 4))
    arguments = (qkv, strength, torch.ones(qkv.shape[:4]) if decay is None else decay, state)
    keep = torch.is_grad_enabled() and any(x.requires_grad for x in arguments)
    out, last = _MatrixState.apply(*arguments, (erase, size), keep)  # type: ignore[no-untyped-call]
    return (out[..., :size], last[..., :size, :size]) if spare else (out, last)


def _rows(x: Tensor) -> Floats:
    """[R, B, ...] -> [R B, ...] in float32. The runs share no weights here."""
    return array(x.float()).reshape(-1, *x.shape[2:])


def _by_run(values: Floats, like: Tensor) -> Tensor:
    return torch.from_numpy(values.reshape(*like.shape[:2], *values.shape[1:]))


def _copy_of(x: Tensor) -> Floats:
    values = empty(x.shape[0] * x.shape[1], *x.shape[2:])
    np.copyto(values, _rows(x))
    return values


def _scratch(writes: int, rows: int, size: int) -> Scratch:
    states, changes = empty(CHUNK * writes + 1, rows, size), empty(CHUNK * writes, size)
    units, d_units = empty(2, CHUNK, 1 + writes, size)
    return states, changes, units, d_units, empty(CHUNK, 1 + writes), empty(size)


class _MatrixState(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        qkv: Tensor,
        strength: Tensor,
        decay: Tensor,
        start: Tensor,
        rule: tuple[bool, int],
        keep: bool,
    ) -> tuple[Tensor, Tensor]:
        state, length = _copy_of(start), qkv.shape[2]
        batch, heads, rows, size = state.shape
        out = empty(batch, length, heads, size)
        starts = empty(batch, -(-length // CHUNK) * keep, heads, rows, size)
        x, beta, a = map(_rows, (qkv, strength, decay))

        def work(b: slice) -> None:
            cpu_kernels.forward(
                (x[b], beta[b], a[b], *rule), state[b], out[b], starts[b], empty(size)
            )

        spread(work, batch, _COST * beta[0].size * rows * size)
        ctx.save_for_backward(qkv, strength, decay, torch.from_numpy(starts))
        ctx.rule = rule
        return _by_run(out, qkv).to(qkv.dtype), _by_run(state, qkv)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor, d_last: Tensor) -> tuple[Tensor | None, ...]:
        *saved, starts = ctx.saved_tensors
        x, beta, a, d = map(_rows, (*saved, d_out))
        (rows, size), writes, kept = starts.shape[3:], beta.shape[3], array(starts)
        d_x, d_beta, d_a = (empty(*values.shape) for values in (x, beta, a))
        d_state, (erase, entries) = _copy_of(d_last), ctx.rule

        def work(b: slice) -> None:
            inputs = (x[b], beta[b], a[b], erase, entries)
            gradients = (d_x[b], d_beta[b], d_a[b], d_state[b])
            cpu_kernels.backward(inputs, kept[b], d[b], gradients, _scratch(writes, rows, size))

        spread(work, len(x), 3 * _COST * beta[0].size * rows * size)
        return *(_by_run(values, d_out) for values in (d_x, d_beta, d_a, d_state)), None, None
