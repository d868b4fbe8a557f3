"""The matrix-state recurrence on one core, token by token, with the state in the first cache.

The state at the start of every chunk is kept for the backward pass. Here and there, the usual
head, of 16, gets a copy of the loops in which its size is a constant.
"""

import math
from typing import Any

import numpy as np

from seq_models._ops.matrix_state.cpu_steps import (
    Shape,
    copy,
    direction,
    normalize,
    read,
    write,
)
from seq_models._ops.matrix_state.reference import READ_EPSILON
from seq_models._ops.simd import Floats, inlined, kernel
from seq_models._ops.simd.vectors import (
    LANES,
    Pointer,
    at,
    load,
    prefetch,
    store,
)

CHUNK = 16
_AHEAD = 1024  # floats
ONE: Any = np.float32(1)

# qkv [B, T, H, 1 + 2 N, D], strength [B, T, H, N], decay [B, T, H], `erase`, and D before padding.
Inputs = tuple[Floats, Floats, Floats, bool, int]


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
