"""Attention on one core, a head at a time. The 16 lanes are 16 query rows.

N is runs times batch, E is D rounded up to 16, and Q is padded to 16 in `positions`, `log_sums` and
the row hashes. Scores are in units of log 2. Weights are recomputed, so memory is O(T).
"""

import numpy as np
from numpy.typing import NDArray

from seq_models._ops.simd import Floats, Indices, kernel, part
from seq_models._ops.simd.functions import LOG2_E, exp2
from seq_models._ops.simd.product import product
from seq_models._ops.simd.vectors import (
    LANES,
    Pointer,
    at,
    drop,
    load,
    load4,
    splat,
    store,
    where_below,
)

# q, k, v [N, rows, H, D]; positions [N, Q]; turns [T, 2, D / 2] of cosines and sines, or [0, ...].
Inputs = tuple[Floats, Floats, Floats, Indices, Floats]
# Hashes of rows [N, H, Q] (as float32 bits) and columns [N, H, T], threshold, 1 / (1 - rate).
Hashes = tuple[Floats, NDArray[np.int32], int, float]

# The keys of one pass of the backward kernel, whose weights then stay in the first cache.
KEY_BLOCK = 96


@part
def _copy(source: Pointer, target: Pointer, size: int) -> None:
    for d in range(0, size - 3, 4):
        store(target, d, load4(source, d))
    for d in range(size - size % 4, size):
        target[d] = source[d]


@part
def _turn(
    source: Pointer, target: Pointer, size: int, turns: Floats, position: int, sign: float
) -> None:
    """Copy a row, rotated by the position's angles if there are any; with sign -1, back."""
    if len(turns) == 0:
        _copy(source, target, size)
        return
    half, turn = size // 2, at(turns, position * size)
    for d in range(0, half - 3, 4):
        cos, sin = load4(turn, d), load4(turn, half + d) * sign
        low, high = load4(source, d), load4(source, half + d)
        store(target, d, low * cos - high * sin)
        store(target, half + d, low * sin + high * cos)
    for d in range(half - half % 4, half):
        c, s, x, y = turn[d], np.float32(sign) * turn[half + d], source[d], source[half + d]
        target[d], target[half + d] = x * c - y * s, x * s + y * c


@part
def _pack_keys(inputs: Inputs, n: int, h: int, keys: Floats, values: Floats) -> None:
    """One head's rotated keys and its values, side by side in memory, as far as any row looks."""
    _, k, v, positions, turns = inputs
    (_, length, heads, size), pitch = k.shape, keys.shape[1]
    for t in range(_span(positions, n, 0, positions.shape[1])[1]):
        row = ((n * length + t) * heads + h) * size
        _turn(at(k, row), at(keys, t * pitch), size, turns, t, 1.0)
        _copy(at(v, row), at(values, t * pitch), size)


@part
def _span(positions: Indices, n: int, first: int, end: int) -> tuple[int, int]:
    """How many keys all of these rows see, and how many any of them sees."""
    low = high = positions[n, first]
    for i in range(first, end):
        low, high = min(low, positions[n, i]), max(high, positions[n, i])
    return low + 1, high + 1


@part
def _pack_queries(inputs: Inputs, n: int, h: int, first: int, block: Floats, lanes: Floats) -> None:
    """Rotated rows into block [16, E], and scaled into lanes [D, 16]; positions into lanes[D]."""
    q, _, _, positions, turns = inputs
    _, count, heads, size = q.shape
    for lane in range(LANES):
        i = min(first + lane, count - 1)
        source = at(q, ((n * count + i) * heads + h) * size)
        _turn(source, at(block, lane * block.shape[1]), size, turns, positions[n, i], 1.0)
        for d in range(size):
            lanes[d, lane] = block[lane, d] * (LOG2_E / np.sqrt(size))
        lanes[size, lane] = positions[n, i]


@kernel
def forward(
    inputs: Inputs, hashes: Hashes, out: Floats, log_sums: Floats, scratch: tuple[Floats, ...]
) -> None:
    """Fill out [N, Q, H, D], and log_sums [N, H, Q] with the log2 of each softmax's denominator."""
    q, _, _, positions, _ = inputs
    of_row, of_column, threshold, gain = hashes
    keys, values, scores, block, lanes, zero = scratch
    (batch, count, heads, size), pitch, padded = q.shape, keys.shape[1], positions.shape[1]
    weights, across, nothing = (at(scores, 0), LANES), (at(lanes, 0), LANES), (at(zero, 0), 0)
    for head in range(batch * heads):
        n, h = head // heads, head % heads
        _pack_keys(inputs, n, h, keys, values)
        for first in range(0, count, LANES):
            _pack_queries(inputs, n, h, first, block, lanes)
            shared, end = _span(positions, n, first, first + LANES)
            product(weights, (at(keys, 0), pitch, 1), across, end, size, nothing)
            own, top, total = load(lanes, size * LANES), splat(-np.inf), splat(0.0)
            for t in range(end):
                score = load(scores, t * LANES)
                if t >= shared:
                    score = where_below(own, np.float32(t), -np.inf, score)
                    store(scores, t * LANES, score)
                top = where_below(top, score, score, top)
            for t in range(end):
                weight = exp2(load(scores, t * LANES) - top)
                total = total + weight
                if len(of_row):
                    rows = load(of_row, head * padded + first)
                    weight = drop(weight, rows, of_column[n, h, t], threshold)
                store(scores, t * LANES, weight)
            product(across, (at(values, 0), 1, pitch), weights, size, end, nothing)
            store(lanes, size * LANES, total)
            store(log_sums, head * padded + first, top)
            for lane in range(min(LANES, count - first)):
                log_sums[n, h, first + lane] += np.log2(lanes[size, lane])
                scale = gain / lanes[size, lane]
                for d in range(size):
                    out[n, first + lane, h, d] = lanes[d, lane] * scale


@part
def _pack_gradient(
    out: Floats, d_out: Floats, row: tuple[int, int, int], block: Floats, lanes: Floats
) -> None:
    """d_out into block [16, E] and lanes [D, 16], zero past the end; d_out . out into lanes[D]."""
    (n, h, first), (_, count, _, size) = row, out.shape
    for lane in range(LANES):
        i, dot = min(first + lane, count - 1), 0.0
        for d in range(size):
            value = d_out[n, i, h, d] if first + lane < count else np.float32(0)
            block[lane, d] = lanes[d, lane] = value
            dot += value * out[n, i, h, d]
        lanes[size, lane] = dot


@kernel
def backward(
    inputs: Inputs,
    hashes: Hashes,
    saved: tuple[Floats, Floats, Floats],
    gradients: tuple[Floats, Floats, Floats],
    scratch: tuple[Floats, ...],
) -> None:
    """From out, log_sums and d_out, fill the gradients of q, k and v."""
    q, k, _, positions, turns = inputs
    of_row, of_column, threshold, gain = hashes
    (out, log_sums, d_out), (d_q, d_k, d_v) = saved, gradients
    keys, values, d_keys, d_values, scores, d_scores = scratch[:6]
    block, d_block, lanes, d_lanes, dq_lanes, zero = scratch[6:]
    (batch, count, heads, size), pitch, padded = q.shape, keys.shape[1], positions.shape[1]
    weights, d_weights = (at(scores, 0), LANES), (at(d_scores, 0), LANES)
    dq, nothing, length = (at(dq_lanes, 0), LANES), (at(zero, 0), 0), k.shape[1]
    for head in range(batch * heads):
        n, h = head // heads, head % heads
        _pack_keys(inputs, n, h, keys, values)
        for j in range(0, d_keys.size, LANES):
            store(d_keys, j, splat(0.0))
            store(d_values, j, splat(0.0))
        for first in range(0, count, LANES):
            _pack_queries(inputs, n, h, first, block, lanes)
            _pack_gradient(out, d_out, (n, h, first), d_block, d_lanes)
            shared, end = _span(positions, n, first, first + LANES)
            own, dot = load(lanes, size * LANES), load(d_lanes, size * LANES)
            log_sum = load(log_sums, head * padded + first)
            for start in range(0, end, KEY_BLOCK):
                some, row = min(KEY_BLOCK, end - start), start * pitch
                left = (at(keys, row), pitch, 1)
                product(weights, left, (at(lanes, 0), LANES), some, size, nothing)
                left = (at(values, row), pitch, 1)
                product(d_weights, left, (at(d_lanes, 0), LANES), some, size, nothing)
                for t in range(start, start + some):
                    j = (t - start) * LANES
                    kept = weight = exp2(load(scores, j) - log_sum)
                    if t >= shared:
                        kept = weight = where_below(own, np.float32(t), 0.0, weight)
                    if len(of_row):
                        rows = load(of_row, head * padded + first)
                        kept = drop(weight * gain, rows, of_column[n, h, t], threshold)
                    store(scores, j, kept)
                    store(d_scores, j, (kept * load(d_scores, j) - weight * dot) * size**-0.5)
                product(
                    dq, (at(keys, row), 1, pitch), d_weights, size, some, dq if start else nothing
                )
                for d in range(0, pitch, LANES):
                    target, right = (at(d_values, row + d), pitch), (at(d_block, d), pitch)
                    product(target, (at(scores, 0), LANES, 1), right, some, LANES, target)
                    target, right = (at(d_keys, row + d), pitch), (at(block, d), pitch)
                    product(target, (at(d_scores, 0), LANES, 1), right, some, LANES, target)
            for i in range(first, min(first + LANES, count)):
                for d in range(size):
                    block[0, d] = dq_lanes[d, i - first]
                target_row = at(d_q, ((n * count + i) * heads + h) * size)
                _turn(at(block, 0), target_row, size, turns, positions[n, i], -1.0)
        for t in range(length):
            row = ((n * length + t) * heads + h) * size
            _turn(at(d_keys, t * pitch), at(d_k, row), size, turns, t, -1.0)
            _copy(at(d_values, t * pitch), at(d_v, row), size)
