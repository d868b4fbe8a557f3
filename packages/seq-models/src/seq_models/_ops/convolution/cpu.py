"""A causal depthwise convolution and SiLU in one pass on the CPU. Only the input is kept."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from seq_models._ops.backend import note_backend
from seq_models._ops.simd import Floats, Indices, array, empty, kernel, part
from seq_models._ops.simd.functions import flush, sigmoid
from seq_models._ops.simd.vectors import LANES, Pointer, at, fma, load, splat, store
from seq_models._ops.threads import spread

# What an entry costs, in the multiply-adds of a matrix product.
_COST = 40


@part
def _convolve(row: Pointer, table: Pointer, index: Indices, t: int, taps: Floats) -> None:
    count, width = taps.shape
    x = at(table, index[t] * width)
    for j in range(0, width, LANES):
        store(row, j, load(x, j) * load(taps, j))
    for lag in range(1, min(count, t + 1)):
        x, tap = at(table, index[t - lag] * width), at(taps, lag * width)
        for j in range(0, width, LANES):
            store(row, j, fma(load(x, j), load(tap, j), load(row, j)))


@kernel
def _forward(tables: Floats, index: Indices, taps: Floats, out: Floats) -> None:
    """Fill out [B, T, C] from the rows index [B, T] of tables [B or 1, V, C]."""
    batch, length, width = out.shape
    for b in range(batch):
        table, own = at(tables, b % len(tables) * tables.shape[1] * width), index[b]
        for t in range(length):
            row = at(out, (b * length + t) * width)
            _convolve(row, table, own, t, taps)
            for j in range(0, width, LANES):
                store(row, j, load(row, j) * sigmoid(load(row, j)))


@kernel
def _backward(
    inputs: tuple[Floats, Indices, Floats], d_out: Floats, d: tuple[Floats, Floats], row: Floats
) -> None:
    """Fill each sequence's gradients of the table [B, V, C] and taps [B, W, C]. row is scratch."""
    (tables, index, taps), (d_tables, d_taps) = inputs, d
    (batch, length, width), area = d_out.shape, tables.shape[1] * tables.shape[2]
    for b in range(batch):
        table, own = at(tables, b % len(tables) * area), index[b]
        d_table, d_own = at(d_tables, b * area), at(d_taps, b * taps.size)
        for j in range(0, area, LANES):
            store(d_table, j, splat(0.0))
        for j in range(0, taps.size, LANES):
            store(d_own, j, splat(0.0))
        for t in range(length):
            _convolve(at(row, 0), table, own, t, taps)
            for j in range(0, width, LANES):
                s = sigmoid(load(row, j))
                slope = fma(load(row, j) * s, splat(1.0) - s, s)
                store(row, j, flush(load(d_out, (b * length + t) * width + j) * slope))
            for lag in range(min(len(taps), t + 1)):
                x, d_x = at(table, own[t - lag] * width), at(d_table, own[t - lag] * width)
                tap, d_tap = at(taps, lag * width), at(d_own, lag * width)
                for j in range(0, width, LANES):
                    store(d_x, j, fma(load(row, j), load(tap, j), load(d_x, j)))
                    store(d_tap, j, fma(load(row, j), load(x, j), load(d_tap, j)))


def _inputs(saved: list[Any], rows: slice) -> tuple[Floats, Indices, Floats]:
    tables, index, taps = saved
    return tables if len(tables) == 1 else tables[rows], index[rows], taps


class _ConvolvedSilu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tables: Tensor, index: Tensor, taps: Tensor) -> Tensor:
        saved, out = list(map(array, (tables, index, taps))), empty(*index.shape, taps.shape[1])
        spread(
            lambda rows: _forward(*_inputs(saved, rows), out[rows]), len(out), _COST * out[0].size
        )
        ctx.save_for_backward(tables, index, taps)
        return torch.from_numpy(out)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, None, Tensor]:
        saved, d = list(map(array, ctx.saved_tensors)), array(d_out)
        tables, _, taps = saved
        d_tables, d_taps = empty(len(d), *tables.shape[1:]), empty(len(d), *taps.shape)

        def work(rows: slice) -> None:
            gradients = d_tables[rows], d_taps[rows]
            _backward(_inputs(saved, rows), d[rows], gradients, empty(d.shape[2]))

        spread(work, len(d), 2 * _COST * d[0].size)
        if len(tables) < len(d):
            d_tables = np.sum(d_tables, axis=0, keepdims=True)
        return torch.from_numpy(d_tables), None, torch.from_numpy(d_taps.sum(axis=0))


def convolved_silu(x: Tensor, tokens: Tensor | None, taps: Tensor) -> Tensor:
    """For one run: rows x [B, T, C], or a table x [V, C] with tokens [B, T] -> [B, T, C].

    Tap n of taps [W, C] weighs the row n back. C is a multiple of 16.
    """
    note_backend("convolution", "numba")
    index = torch.arange(x.shape[1]).expand(len(x), -1) if tokens is None else tokens
    out: Tensor = _ConvolvedSilu.apply(x if tokens is None else x[None], index, taps)  # type: ignore[no-untyped-call]
    return out
