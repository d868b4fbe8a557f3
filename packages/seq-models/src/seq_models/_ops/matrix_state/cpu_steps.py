"""A read and a write of one head's state on the CPU, and their derivatives.

D is a multiple of 16, and a state has K <= D rows, a multiple of 4. Its columns do not interact,
so they are taken 16 at a time. After changing this file, delete the `*.nbi` files beside it.
"""

import math

import numpy as np

from seq_models._ops.matrix_state.reference import EPSILON
from seq_models._ops.simd import inlined
from seq_models._ops.simd.functions import flush
from seq_models._ops.simd.vectors import (
    LANES,
    Pointer,
    Vector,
    fma,
    load,
    load4,
    splat,
    store,
    total,
    totals,
)

# K and D.
Shape = tuple[int, int]
# A write's key, its strength, the decay before it, and whether it erases.
Write = tuple[Pointer, float, float, bool]


@inlined
def copy(target: Pointer, source: Pointer, count: int) -> None:
    for j in range(0, count, LANES):
        store(target, j, flush(load(source, j)))


@inlined
def clear(target: Pointer, count: int) -> None:
    for j in range(0, count, LANES):
        store(target, j, splat(0.0))


@inlined
def dot(x: Pointer, y: Pointer, size: int) -> float:
    sums = splat(0.0)
    for j in range(0, size, LANES):
        sums = fma(load(x, j), load(y, j), sums)
    return total(sums)  # type: ignore[no-any-return]


@inlined
def normalize(unit: Pointer, x: Pointer, size: int, floor: float) -> float:
    """x / sqrt(x . x + floor). Returns the factor."""
    factor = np.float32(1) / np.float32(math.sqrt(dot(x, x, size) + np.float32(floor)))
    for j in range(0, size, LANES):
        store(unit, j, load(x, j) * factor)
    return factor  # type: ignore[return-value]


@inlined
def direction(target: Pointer, x: Pointer, size: int, unit: bool) -> float:
    """A query or a key: x, or with `unit` x at length 1. Returns the factor."""
    if unit:
        return normalize(target, x, size, EPSILON)
    copy(target, x, size)
    return np.float32(1)  # type: ignore[return-value]


@inlined
def normalize_back(d_x: Pointer, d_unit: Pointer, unit: Pointer, factor: float, size: int) -> None:
    along = dot(d_unit, unit, size)
    for j in range(0, size, LANES):
        store(d_x, j, (load(d_unit, j) - load(unit, j) * along) * factor)


@inlined
def read(state: Pointer, key: Pointer, shape: Shape) -> Vector:
    """16 columns of key @ state."""
    rows, size = shape
    s0 = s1 = s2 = s3 = splat(0.0)
    for i in range(0, rows, 4):
        s0 = fma(load(state, i * size), key[i], s0)
        s1 = fma(load(state, (i + 1) * size), key[i + 1], s1)
        s2 = fma(load(state, (i + 2) * size), key[i + 2], s2)
        s3 = fma(load(state, (i + 3) * size), key[i + 3], s3)
    return (s0 + s1) + (s2 + s3)


@inlined
def read_back(
    d_state: Pointer, d_query: Pointer, state: Pointer, query: Pointer, d: Vector, shape: Shape
) -> None:
    """Add the gradients of 16 columns of query @ state, given theirs, d."""
    rows, size = shape
    for first in range(0, rows, 4):
        for n in range(4):
            i = first + n
            store(d_state, i * size, fma(d, query[i], load(d_state, i * size)))
        s0, s1 = load(state, first * size), load(state, (first + 1) * size)
        s2, s3 = load(state, (first + 2) * size), load(state, (first + 3) * size)
        store(d_query, first, load4(d_query, first) + totals(s0 * d, s1 * d, s2 * d, s3 * d))


@inlined
def write(after: Pointer, before: Pointer, value: Vector, how: Write, shape: Shape) -> Vector:
    """16 columns of one write. Returns the value less what was erased."""
    (key, strength, decay, erase), (rows, size) = how, shape
    if erase:
        value = value - read(before, key, shape) * decay
    added = value * strength
    for first in range(0, rows, 4):
        for n in range(4):
            i = first + n
            store(after, i * size, fma(added, key[i], load(before, i * size) * decay))
    return value


@inlined
def write_back(
    d_state: Pointer, d_key: Pointer, before: Pointer, change: Vector, how: Write, shape: Shape
) -> tuple[Vector, Vector]:
    """Take 16 columns of d_state back through a write that returned `change`, and add to d_key.

    Returns the gradient of strength * change, and the terms of the decay's gradient.
    """
    (key, strength, decay, erase), (rows, size) = how, shape
    d_added, added = read(d_state, key, shape), change * strength
    d_erased = d_added * -strength if erase else splat(0.0)
    d_recalled, d_decay = d_erased * decay, splat(0.0)
    for i in range(0, rows, 4):
        o0, o1, o2, o3 = i * size, (i + 1) * size, (i + 2) * size, (i + 3) * size
        g0, g1, g2, g3 = load(d_state, o0), load(d_state, o1), load(d_state, o2), load(d_state, o3)
        s0, s1, s2, s3 = load(before, o0), load(before, o1), load(before, o2), load(before, o3)
        k0, k1 = fma(g0, added, s0 * d_recalled), fma(g1, added, s1 * d_recalled)
        k2, k3 = fma(g2, added, s2 * d_recalled), fma(g3, added, s3 * d_recalled)
        store(d_key, i, load4(d_key, i) + totals(k0, k1, k2, k3))
        g0, g1 = fma(d_erased, key[i], g0), fma(d_erased, key[i + 1], g1)
        g2, g3 = fma(d_erased, key[i + 2], g2), fma(d_erased, key[i + 3], g3)
        d_decay = d_decay + fma(g0, s0, fma(g1, s1, fma(g2, s2, g3 * s3)))
        store(d_state, o0, flush(g0 * decay))
        store(d_state, o1, flush(g1 * decay))
        store(d_state, o2, flush(g2 * decay))
        store(d_state, o3, flush(g3 * decay))
    return d_added, d_decay
