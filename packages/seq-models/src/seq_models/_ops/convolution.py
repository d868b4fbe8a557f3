"""The causal depthwise convolution and SiLU before a linear recurrence, in one pass on the CPU.

A tile is 16 columns of a few rows. Its taps, and the last rows that it has read, stay in registers.
Only the input is kept for the backward pass. W is the number of taps.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from seq_models._ops.backend import note_backend
from seq_models._ops.simd import Floats, Indices, array, empty, inlined, kernel
from seq_models._ops.simd.functions import flush, sigmoid
from seq_models._ops.simd.vectors import (
    LANES,
    Pointer,
    Vector,
    at,
    fma,
    load,
    prefetch,
    splat,
    store,
)
from seq_models._ops.threads import spread

TAPS = 4
_ROWS = 16
_COST = 40  # of an entry, in the multiply-adds of a matrix product


@inlined
def _row(column: Pointer, index: Indices, t: int, width: int) -> Vector:
    return load(column, index[t] * width) if t >= 0 else splat(0.0)


@inlined
def _add(column: Pointer, index: Indices, t: int, width: int, x: Vector) -> None:
    if t >= 0:
        store(column, index[t] * width, load(column, index[t] * width) + x)


@inlined
def _taps(taps: Floats, j: int) -> tuple[Vector, Vector, Vector, Vector]:
    width = taps.shape[1]
    return (
        load(taps, j),
        load(taps, width + j),
        load(taps, 2 * width + j),
        load(taps, 3 * width + j),
    )


@kernel
def _forward(tables: Floats, index: Indices, taps: Floats, out: Floats) -> None:
    """Fill out [B, T, C] from the rows index [B, T] of tables [B or 1, V, C], and taps [4, C]."""
    (batch, length, width), area = out.shape, tables.shape[1] * tables.shape[2]
    for b in range(batch):
        own = index[b]
        for first in range(0, length, _ROWS):
            for j in range(0, width, LANES):
                x, y = at(tables, b % len(tables) * area + j), at(out, b * length * width + j)
                w0, w1, w2, w3 = _taps(taps, j)
                x1, x2 = _row(x, own, first - 1, width), _row(x, own, first - 2, width)
                x3 = _row(x, own, first - 3, width)
                for t in range(first, min(first + _ROWS, length)):
                    prefetch(x, (own[t] + _ROWS) * width)
                    prefetch(y, (t + _ROWS) * width)
                    x0 = _row(x, own, t, width)
                    z = fma(x0, w0, fma(x1, w1, fma(x2, w2, x3 * w3)))
                    store(y, t * width, z * sigmoid(z))
                    x1, x2, x3 = x0, x1, x2


@kernel
def _backward(
    tables: Floats, index: Indices, taps: Floats, d_out: Floats, gradients: tuple[Floats, Floats]
) -> None:
    """Add to each sequence's own gradients of the table [B, V, C] and the taps [B, 4, C]."""
    (batch, length, width), area = d_out.shape, tables.shape[1] * tables.shape[2]
    d_tables, d_taps = gradients
    for b in range(batch):
        own, sums = index[b], d_taps[b]
        for first in range(0, length, _ROWS):
            end = min(first + _ROWS, length)
            for j in range(0, width, LANES):
                x, d_x = at(tables, b % len(tables) * area + j), at(d_tables, b * area + j)
                d_y = at(d_out, b * length * width + j)
                (w0, w1, w2, w3), (s0, s1, s2, s3) = _taps(taps, j), _taps(sums, j)
                x1, x2 = _row(x, own, first - 1, width), _row(x, own, first - 2, width)
                x3 = _row(x, own, first - 3, width)
                d1 = d2 = d3 = splat(0.0)  # what this tile owes to x1, x2 and x3
                for t in range(first, end):
                    prefetch(x, (own[t] + _ROWS) * width)
                    prefetch(d_x, (own[t] + _ROWS) * width)
                    prefetch(d_y, (t + _ROWS) * width)
                    x0 = _row(x, own, t, width)
                    z = fma(x0, w0, fma(x1, w1, fma(x2, w2, x3 * w3)))
                    s = sigmoid(z)
                    d = flush(load(d_y, t * width) * fma(z * s, splat(1.0) - s, s))
                    s0, s1, s2, s3 = fma(d, x0, s0), fma(d, x1, s1), fma(d, x2, s2), fma(d, x3, s3)
                    _add(d_x, own, t - 3, width, fma(d, w3, d3))
                    d1, d2, d3 = d * w0, fma(d, w1, d1), fma(d, w2, d2)
                    x1, x2, x3 = x0, x1, x2
                for back, owed in enumerate((d1, d2, d3)):
                    _add(d_x, own, end - 1 - back, width, owed)
                for lag, total in enumerate((s0, s1, s2, s3)):
                    store(sums, lag * width + j, total)


def _inputs(saved: list[Any], rows: slice) -> tuple[Floats, Indices, Floats]:
    tables, index, taps = saved
    return tables if len(tables) == 1 else tables[rows], index[rows], taps


class _ConvolvedSilu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tables: Tensor, index: Tensor, taps: Tensor) -> Tensor:
        saved, out = list(map(array, (tables, index, taps))), empty(*index.shape, taps.shape[1])

        def work(rows: slice) -> None:
            _forward(*_inputs(saved, rows), out[rows])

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
            _backward(*_inputs(saved, rows), d[rows], (d_tables[rows], d_taps[rows]))

        spread(work, len(d), 2 * _COST * d[0].size)
        if len(tables) < len(d):
            d_tables = np.sum(d_tables, axis=0, keepdims=True)
        return torch.from_numpy(d_tables), None, torch.from_numpy(d_taps.sum(axis=0))


def convolved_silu(x: Tensor, tokens: Tensor | None, taps: Tensor) -> Tensor:
    """For one run: rows x [B, T, C], or a table x [V, C] with tokens [B, T] -> [B, T, C].

    Tap n of taps [W, C] weighs the row n back. W is at most 4, and C is a multiple of 16.
    """
    note_backend("convolution", "numba")
    if spare := TAPS - len(taps):
        taps = F.pad(taps, (0, 0, 0, spare))
    index = torch.arange(x.shape[1]).expand(len(x), -1) if tokens is None else tokens
    out: Tensor = _ConvolvedSilu.apply(x if tokens is None else x[None], index, taps)  # type: ignore[no-untyped-call]
    return out
