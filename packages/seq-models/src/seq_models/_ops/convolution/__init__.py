"""The causal depthwise convolution and SiLU before a linear recurrence, in one pass on the CPU.

Only the input is kept for the backward pass. W is the number of taps.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from seq_models._ops.backend import note_backend
from seq_models._ops.convolution import cpu_kernels
from seq_models._ops.simd import Floats, Indices, array, empty
from seq_models._ops.threads import spread

# What an entry costs, in the multiply-adds of a matrix product.
_COST = 40


def _inputs(saved: list[Any], rows: slice) -> tuple[Floats, Indices, Floats]:
    tables, index, taps = saved
    return tables if len(tables) == 1 else tables[rows], index[rows], taps


class _ConvolvedSilu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tables: Tensor, index: Tensor, taps: Tensor) -> Tensor:
        saved, out = list(map(array, (tables, index, taps))), empty(*index.shape, taps.shape[1])

        def work(rows: slice) -> None:
            cpu_kernels.forward(*_inputs(saved, rows), out[rows])

        spread(work, len(out), _COST * out[0].size)
        ctx.save_for_backward(tables, index, taps)
        return torch.from_numpy(out)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, None, Tensor]:
        saved, d = list(map(array, ctx.saved_tensors)), array(d_out)
        tables, _, taps = saved
        d_tables, d_taps = empty(len(d), *tables.shape[1:]), empty(len(d), *taps.shape)

        def work(rows: slice) -> None:
            d_tables[rows] = d_taps[rows] = 0
            cpu_kernels.backward(*_inputs(saved, rows), d[rows], (d_tables[rows], d_taps[rows]))

        spread(work, len(d), 2 * _COST * d[0].size)
        if len(tables) < len(d):
            d_tables = np.sum(d_tables, axis=0, keepdims=True)
        return torch.from_numpy(d_tables), None, torch.from_numpy(d_taps.sum(axis=0))


def convolved_silu(x: Tensor, tokens: Tensor | None, taps: Tensor) -> Tensor:
    """For one run: rows x [B, T, C], or a table x [V, C] with tokens [B, T] -> [B, T, C].

    Tap n of taps [W, C] weighs the row n back. W is at most 4, and C is a multiple of 16.
    """
    note_backend("convolution", "numba")
    if spare := cpu_kernels.TAPS - len(taps):
        taps = F.pad(taps, (0, 0, 0, spare))
    index = torch.arange(x.shape[1]).expand(len(x), -1) if tokens is None else tokens
    out: Tensor = _ConvolvedSilu.apply(x if tokens is None else x[None], index, taps)  # type: ignore[no-untyped-call]
    return out
