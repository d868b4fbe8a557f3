"""Four taps and SiLU on one core. C is a multiple of 16.

A tile is 16 columns of a few rows. Its taps, and the last rows that it has read, stay in registers.
"""

from seq_models._ops.simd import Floats, Indices, inlined, kernel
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

TAPS = 4
_ROWS = 16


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
def forward(tables: Floats, index: Indices, taps: Floats, out: Floats) -> None:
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
def backward(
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
