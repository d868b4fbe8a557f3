"""The matrix-state recurrence on one core, token by token, with the state in the first cache.

D is a multiple of 16, and a state has K <= D rows, a multiple of 4. Its columns do not interact,
so they are taken 16 at a time. The forward pass keeps the state at the start of every chunk, and
the backward pass computes the others again, one chunk of one head at a time.
"""

import math

import numpy as np

from seq_models._ops.matrix_state.reference import EPSILON
from seq_models._ops.simd import Floats, kernel, part
from seq_models._ops.simd.functions import flush
from seq_models._ops.simd.vectors import (
    LANES,
    Pointer,
    Vector,
    at,
    fma,
    load,
    load4,
    splat,
    store,
    total,
    totals,
)

CHUNK = 16

# K and D.
Shape = tuple[int, int]
# A write's key, its strength, the decay before it, and whether it erases.
Write = tuple[Pointer, float, float, bool]


@part
def _copy(target: Pointer, source: Pointer, count: int) -> None:
    for j in range(0, count, LANES):
        store(target, j, flush(load(source, j)))


@part
def _dot(x: Pointer, y: Pointer, size: int) -> float:
    sums = splat(0.0)
    for j in range(0, size, LANES):
        sums = fma(load(x, j), load(y, j), sums)
    return total(sums)  # type: ignore[no-any-return]


@part
def _normalize(unit: Pointer, x: Pointer, size: int) -> float:
    """Returns the factor."""
    factor = np.float32(1) / np.float32(math.sqrt(_dot(x, x, size) + np.float32(EPSILON)))
    for j in range(0, size, LANES):
        store(unit, j, load(x, j) * factor)
    return factor  # type: ignore[return-value]


@part
def _read(state: Pointer, key: Pointer, shape: Shape) -> Vector:
    """16 columns of key @ state."""
    rows, size = shape
    s0 = s1 = s2 = s3 = splat(0.0)
    for i in range(0, rows, 4):
        s0 = fma(load(state, i * size), key[i], s0)
        s1 = fma(load(state, (i + 1) * size), key[i + 1], s1)
        s2 = fma(load(state, (i + 2) * size), key[i + 2], s2)
        s3 = fma(load(state, (i + 3) * size), key[i + 3], s3)
    return (s0 + s1) + (s2 + s3)


@part
def _write(after: Pointer, before: Pointer, value: Vector, write: Write, shape: Shape) -> Vector:
    """16 columns of one write. Returns the value less what was erased."""
    (key, strength, decay, erase), (rows, size) = write, shape
    if erase:
        value = value - _read(before, key, shape) * decay
    added = value * strength
    for first in range(0, rows, 4):
        for n in range(4):
            i = first + n
            store(after, i * size, fma(added, key[i], load(before, i * size) * decay))
    return value


@kernel
def forward(
    inputs: tuple[Floats, Floats, Floats, bool],
    state: Floats,
    out: Floats,
    starts: Floats,
    unit: Floats,
) -> None:
    """Advance state [B, H, K, D] in place, and fill out [B, T, H, D].

    The inputs are qkv [B, T, H, 1 + 2 N, D], strength [B, T, H, N], decay [B, T, H] and `erase`.
    starts [B, chunks, H, K, D] is filled unless it has no chunks. unit [D] is scratch.
    """
    qkv, strength, decay, erase = inputs
    (batch, length, heads, writes), (_, _, rows, size) = strength.shape, state.shape
    shape, area, key = (rows, size), rows * size, at(unit, 0)
    for b in range(batch):
        states = at(state, b * heads * area)
        for t in range(length):
            if t % CHUNK == 0:
                _copy(states, states, heads * area)
                if starts.shape[1]:
                    start = at(starts, (b * starts.shape[1] + t // CHUNK) * heads * area)
                    _copy(start, states, heads * area)
            for h in range(heads):
                row, own = (b * length + t) * heads + h, at(states, h * area)
                x = at(qkv, row * (1 + 2 * writes) * size)
                for n in range(writes):
                    _normalize(key, at(x, (1 + n) * size), size)
                    kept = np.float32(1) if n else decay[b, t, h]
                    write = (key, strength[b, t, h, n], kept, erase)
                    for j in range(0, size, LANES):
                        value = load(x, (1 + writes + n) * size + j)
                        _write(at(own, j), at(own, j), value, write, shape)
                factor = _normalize(key, x, size)
                for j in range(0, size, LANES):
                    store(out, row * size + j, _read(at(own, j), x, shape) * factor)


@part
def _read_back(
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


@part
def _write_back(
    d_state: Pointer, d_key: Pointer, before: Pointer, change: Vector, write: Write, shape: Shape
) -> tuple[Vector, Vector]:
    """Take 16 columns of d_state back through a write that returned `change`, and add to d_key.

    Returns the gradient of strength * change, and the terms of the decay's gradient.
    """
    (key, strength, decay, erase), (rows, size) = write, shape
    d_added, added = _read(d_state, key, shape), change * strength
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


@part
def _normalize_back(d_x: Pointer, d_unit: Pointer, unit: Pointer, factor: float, size: int) -> None:
    along = _dot(d_unit, unit, size)
    for j in range(0, size, LANES):
        store(d_x, j, (load(d_unit, j) - load(unit, j) * along) * factor)


@kernel
def backward(
    inputs: tuple[Floats, Floats, Floats, bool],
    starts: Floats,
    d_out: Floats,
    gradients: tuple[Floats, Floats, Floats, Floats],
    scratch: tuple[Floats, Floats, Floats, Floats, Floats],
) -> None:
    """Fill the gradients of qkv, strength and decay, and take that of the state back in place.

    The scratch holds, for one chunk, the states [CHUNK N + 1, K, D], what each write returned
    [CHUNK N, D], the unit queries and keys [CHUNK, 1 + N, D] and their factors [CHUNK, 1 + N];
    then the gradients of those of one chunk [CHUNK, 1 + N, D].
    """
    (qkv, strength, decay, erase), (d_qkv, d_strength, d_decay, d_state) = inputs, gradients
    states, changes, units, factors, d_units = scratch
    (batch, length, heads, writes), (_, chunks, _, rows, size) = strength.shape, starts.shape
    shape, area, packed = (rows, size), rows * size, (1 + 2 * writes) * size
    for task in range(batch * chunks * heads - 1, -1, -1):
        b, first, h = task // (chunks * heads), task // heads % chunks * CHUNK, task % heads
        count, d_own = min(CHUNK, length - first), at(d_state, (b * heads + h) * area)
        _copy(at(states, 0), at(starts, task * area), area)
        for s in range(count):
            x = at(qkv, ((b * length + first + s) * heads + h) * packed)
            for n in range(1 + writes):
                slot = (s * (1 + writes) + n) * size
                factors[s, n] = _normalize(at(units, slot), at(x, n * size), size)
                for j in range(0, size, LANES):
                    store(d_units, slot + j, splat(0.0))
        for s in range(count):
            t = first + s
            x = at(qkv, ((b * length + t) * heads + h) * packed)
            for n in range(writes):
                step, key = s * writes + n, at(units, (s * (1 + writes) + 1 + n) * size)
                write = (key, strength[b, t, h, n], np.float32(1) if n else decay[b, t, h], erase)
                for j in range(0, size, LANES):
                    before, value = (
                        at(states, step * area + j),
                        load(x, (1 + writes + n) * size + j),
                    )
                    change = _write(at(before, area), before, value, write, shape)
                    store(changes, step * size + j, change)
        for s in range(count - 1, -1, -1):
            t = first + s
            row, slot = (b * length + t) * heads + h, s * (1 + writes) * size
            for j in range(0, size, LANES):
                after, d = at(states, (s + 1) * writes * area + j), load(d_out, row * size + j)
                _read_back(at(d_own, j), at(d_units, slot), after, at(units, slot), d, shape)
            for n in range(writes - 1, -1, -1):
                step, key = s * writes + n, at(units, slot + (1 + n) * size)
                write = (key, strength[b, t, h, n], np.float32(1) if n else decay[b, t, h], erase)
                d_key, of_strength, of_decay = (
                    at(d_units, slot + (1 + n) * size),
                    splat(0.0),
                    splat(0.0),
                )
                for j in range(0, size, LANES):
                    before, change = at(states, step * area + j), load(changes, step * size + j)
                    d_added, terms = _write_back(at(d_own, j), d_key, before, change, write, shape)
                    store(d_qkv, row * packed + (1 + writes + n) * size + j, d_added * write[1])
                    of_strength, of_decay = fma(d_added, change, of_strength), of_decay + terms
                d_strength[b, t, h, n] = total(of_strength)
                if not n:
                    d_decay[b, t, h] = total(of_decay)
        for s in range(count):
            d_x = at(d_qkv, ((b * length + first + s) * heads + h) * packed)
            for n in range(1 + writes):
                slot = (s * (1 + writes) + n) * size
                _normalize_back(
                    at(d_x, n * size), at(d_units, slot), at(units, slot), factors[s, n], size
                )
