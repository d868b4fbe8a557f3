"""The matrix-state recurrence on one core, token by token, with the state in the first cache.

D is a multiple of 16, and a state has K <= D rows, a multiple of 4. Its columns do not interact,
so they are taken 16 at a time. The usual head, of 16, gets a copy of the loops in which its size is
a constant. The backward pass computes each chunk's states again from the first, which was kept.
"""

import math
from typing import Any

import numpy as np

from seq_models._ops.matrix_state.reference import EPSILON, READ_EPSILON
from seq_models._ops.simd import Floats, inlined, kernel
from seq_models._ops.simd.functions import flush
from seq_models._ops.simd.vectors import (
    LANES,
    Pointer,
    Vector,
    at,
    fma,
    load,
    load4,
    prefetch,
    splat,
    store,
    total,
    totals,
)

CHUNK = 16
_AHEAD = 1024  # floats
ONE: Any = np.float32(1)

# qkv [B, T, H, 1 + 2 N, D], strength [B, T, H, N], decay [B, T, H], `erase`, and D before padding.
Inputs = tuple[Floats, Floats, Floats, bool, int]
# Those of qkv, strength, decay and the state.
Gradients = tuple[Floats, Floats, Floats, Floats]
# For a chunk: the states [CHUNK N + 1, K, D], what each write returned [CHUNK N, D], the unit
# queries and keys [CHUNK, 1 + N, D], their gradients, and their factors [CHUNK, 1 + N]; a row [D].
Scratch = tuple[Floats, Floats, Floats, Floats, Floats, Floats]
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


@inlined
def unit_read(row: Pointer, state: Pointer, query: Pointer, shape: Shape, entries: int) -> float:
    """The RMS norm of query @ state, over the square root of `entries`. Returns the factor."""
    for j in range(0, shape[1], LANES):
        store(row, j, read(at(state, j), query, shape))
    return normalize(row, row, shape[1], entries * READ_EPSILON)


@inlined
def _forward(
    inputs: Inputs, state: Floats, out: Floats, starts: Floats, unit: Pointer, shape: Shape
) -> None:
    (qkv, strength, decay, erase, entries), (rows, size) = inputs, shape
    (batch, length, heads, writes), area = strength.shape, rows * size
    packed, gain = (1 + 2 * writes) * size, math.sqrt(entries)
    for b in range(batch):
        states = at(state, b * heads * area)
        for t in range(length):
            if t % CHUNK == 0:
                copy(states, states, heads * area)  # flushes what has decayed
                if starts.shape[1]:
                    start = at(starts, (b * starts.shape[1] + t // CHUNK) * heads * area)
                    copy(start, states, heads * area)
            for h in range(heads):
                row, own = (b * length + t) * heads + h, at(states, h * area)
                x, y = at(qkv, row * packed), at(out, row * size)
                for j in range(0, packed, LANES):
                    prefetch(x, j + _AHEAD)
                prefetch(y, _AHEAD)
                for n in range(writes):
                    direction(unit, at(x, (1 + n) * size), size, erase)
                    how = (unit, strength[b, t, h, n], ONE if n else decay[b, t, h], erase)
                    for j in range(0, size, LANES):
                        value = load(x, (1 + writes + n) * size + j)
                        write(at(own, j), at(own, j), value, how, shape)
                direction(unit, x, size, erase)
                unit_read(y, own, unit, shape, entries)
                for j in range(0, size, LANES):
                    store(y, j, load(y, j) * gain)


@kernel
def forward(inputs: Inputs, state: Floats, out: Floats, starts: Floats, unit: Floats) -> None:
    """Advance state [B, H, K, D] in place, and fill out [B, T, H, D].

    starts [B, chunks, H, K, D] is filled unless it has no chunks. unit [D] is scratch.
    """
    _, _, rows, size = state.shape
    if rows == LANES and size == LANES:
        _forward(inputs, state, out, starts, at(unit, 0), (LANES, LANES))
    else:
        _forward(inputs, state, out, starts, at(unit, 0), (rows, size))


@inlined
def _replay(
    inputs: Inputs, chunk: tuple[int, int, int, int], scratch: Scratch, shape: Shape
) -> None:
    """Fill the scratch from its first state, for sequence b, head h and `count` tokens."""
    (qkv, strength, decay, erase, _), (b, h, first, count), (rows, size) = inputs, chunk, shape
    states, changes, units, _, factors, _ = scratch
    (_, length, heads, writes), area = strength.shape, rows * size
    packed = (1 + 2 * writes) * size
    for s in range(count):
        x = at(qkv, ((b * length + first + s) * heads + h) * packed)
        for n in range(1 + writes):
            unit = at(units, (s * (1 + writes) + n) * size)
            factors[s, n] = direction(unit, at(x, n * size), size, erase)
    for s in range(count):
        t = first + s
        values = at(qkv, ((b * length + t) * heads + h) * packed + (1 + writes) * size)
        for n in range(writes):
            step, key = s * writes + n, at(units, (s * (1 + writes) + 1 + n) * size)
            how = (key, strength[b, t, h, n], ONE if n else decay[b, t, h], erase)
            for j in range(0, size, LANES):
                before, value = at(states, step * area + j), load(values, n * size + j)
                store(changes, step * size + j, write(at(before, area), before, value, how, shape))


@inlined
def _token_back(
    inputs: Inputs,
    token: tuple[int, int, int],
    d_read: Pointer,
    gradients: Gradients,
    scratch: Scratch,
    shape: Shape,
) -> None:
    """Take the state's gradient back through token t of sequence b and head h."""
    (_, strength, decay, erase, entries), (b, t, h), (rows, size) = inputs, token, shape
    d_qkv, d_strength, d_decay, d_states = gradients
    states, changes, units, d_units, _, spare = scratch
    (_, length, heads, writes), area, s = strength.shape, rows * size, t % CHUNK
    d_state, row = at(d_states, (b * heads + h) * area), at(spare, 0)
    query, d_query = at(units, s * (1 + writes) * size), at(d_units, s * (1 + writes) * size)
    d_values = at(d_qkv, (((b * length + t) * heads + h) * (1 + 2 * writes) + 1 + writes) * size)
    if dot(d_read, d_read, size) != 0:  # most rows of a last layer are not scored
        after = at(states, (s + 1) * writes * area)
        factor = unit_read(row, after, query, shape, entries)
        normalize_back(row, d_read, row, factor * math.sqrt(entries), size)
        for j in range(0, size, LANES):
            read_back(at(d_state, j), d_query, at(after, j), query, load(row, j), shape)
    for n in range(writes - 1, -1, -1):
        step, key, d_key = s * writes + n, at(query, (1 + n) * size), at(d_query, (1 + n) * size)
        how = (key, strength[b, t, h, n], ONE if n else decay[b, t, h], erase)
        of_strength = of_decay = splat(0.0)
        for j in range(0, size, LANES):
            before, change = at(states, step * area + j), load(changes, step * size + j)
            d_added, terms = write_back(at(d_state, j), d_key, before, change, how, shape)
            store(d_values, n * size + j, d_added * how[1])
            of_strength, of_decay = fma(d_added, change, of_strength), of_decay + terms
        d_strength[b, t, h, n] = total(of_strength)
        if not n:
            d_decay[b, t, h] = total(of_decay)


@inlined
def _backward(
    inputs: Inputs,
    starts: Floats,
    d_out: Floats,
    gradients: Gradients,
    scratch: Scratch,
    shape: Shape,
) -> None:
    qkv, d_qkv, (states, _, units, d_units, factors, _) = inputs[0], gradients[0], scratch
    (batch, length, heads, writes), chunks, (rows, size) = inputs[1].shape, starts.shape[1], shape
    area, packed = rows * size, (1 + 2 * writes) * size
    for task in range(batch * chunks * heads - 1, -1, -1):
        b, first, h = task // (chunks * heads), task // heads % chunks * CHUNK, task % heads
        count, first_row = min(CHUNK, length - first), (b * length + first) * heads + h
        copy(at(states, 0), at(starts, task * area), area)
        clear(at(d_units, 0), d_units.size)
        _replay(inputs, (b, h, first, count), scratch, shape)
        for s in range(count - 1, -1, -1):
            row = first_row + s * heads
            earlier = row - CHUNK * heads  # the hardware does not foresee this order
            for j in range(0, packed, LANES):
                prefetch(qkv, earlier * packed + j)
                prefetch(d_qkv, earlier * packed + j)
            for j in range(0, size, LANES):
                prefetch(d_out, earlier * size + j)
                prefetch(starts, (task - heads) * area + s * size + j)
            _token_back(inputs, (b, first + s, h), at(d_out, row * size), gradients, scratch, shape)
        for s in range(count):
            for n in range(1 + writes):
                d_x = at(d_qkv, (first_row + s * heads) * packed + n * size)
                slot = (s * (1 + writes) + n) * size
                if inputs[3]:
                    normalize_back(d_x, at(d_units, slot), at(units, slot), factors[s, n], size)
                else:
                    copy(d_x, at(d_units, slot), size)


@kernel
def backward(
    inputs: Inputs, starts: Floats, d_out: Floats, gradients: Gradients, scratch: Scratch
) -> None:
    """Fill the gradients of qkv, strength and decay, and take that of the state back in place."""
    _, _, _, rows, size = starts.shape
    if rows == LANES and size == LANES:
        _backward(inputs, starts, d_out, gradients, scratch, (LANES, LANES))
    else:
        _backward(inputs, starts, d_out, gradients, scratch, (rows, size))
