# mypy: allow-untyped-decorators
"""Triton kernels for causal attention: online softmax, with no T x T matrix and no atomics.

Operands come from `pack`: contiguous [S, rows, DIM] for S = sequences x heads, already rotated.
Query row r of a sequence sees the keys 0..positions[r]. Rows past the end are given position -1.
A program owns BLOCK rows of one operand and walks the other STRIDE rows at a time. Scores are in
base 2: `scale` holds the factor log2(e).

For dropout, `of_row` [S, queries] and `of_column` [S, length] are the hashes of a `Mask`, with its
threshold and gain. Without dropout they are None.
"""

import triton
import triton.language as tl

from seq_models._ops.tiles import product

_SIZES = ["threshold", "heads", "queries", "length"]
_LN2 = tl.constexpr(0.6931471805599453)


@triton.jit
def _load(start: tl.tensor, row: tl.tensor, rows: tl.tensor, DIM: tl.constexpr) -> tl.tensor:
    return tl.load(start + row[:, None] * DIM + tl.arange(0, DIM), row[:, None] < rows, 0.0)


@triton.jit
def _store(
    start: tl.tensor, row: tl.tensor, rows: tl.tensor, tile: tl.tensor, DIM: tl.constexpr
) -> None:
    tl.store(start + row[:, None] * DIM + tl.arange(0, DIM), tile, row[:, None] < rows)


@triton.jit
def _kept(
    first: tl.tensor, second: tl.tensor, head: tl.tensor, down: tl.tensor, downs: tl.tensor,
    across: tl.tensor, acrosses: tl.tensor, threshold: tl.tensor,
) -> tl.tensor:  # fmt: skip
    """The cells [down, across] that dropout keeps, from the hashes of those two axes."""
    a = tl.load(first + head * downs + down, down < downs, 0)
    b = tl.load(second + head * acrosses + across, across < acrosses, 0)
    return a[:, None] * b[None, :] >= threshold


@triton.jit
def _own_queries(
    positions: tl.tensor, heads: tl.tensor, queries: tl.tensor, BLOCK: tl.constexpr,
    STRIDE: tl.constexpr,
) -> tuple[tl.tensor, ...]:  # fmt: skip
    """This program's head, rows and positions, and two bounds on the keys.

    Every row that counts sees the keys below the first bound, and none sees those from the second.
    """
    blocks = tl.cdiv(queries, BLOCK)
    head = (tl.program_id(0) // blocks).to(tl.int64)
    # Late rows have the most keys, so they start first.
    row = (blocks - 1 - tl.program_id(0) % blocks) * BLOCK + tl.arange(0, BLOCK)
    at = tl.load(positions + head // heads * queries + row, row < queries, -1)
    end = tl.max(at) + 1
    shared = tl.min(tl.where(at < 0, end, at + 1)) // STRIDE * STRIDE
    return head, row, at, shared, end


@triton.jit(do_not_specialize=_SIZES)
def forward(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, positions: tl.tensor, out: tl.tensor,
    log_sums: tl.tensor, of_row: tl.tensor, of_column: tl.tensor, threshold: tl.tensor,
    gain: tl.tensor, scale: tl.tensor, heads: tl.tensor, queries: tl.tensor, length: tl.tensor,
    DIM: tl.constexpr, BLOCK: tl.constexpr, STRIDE: tl.constexpr,
) -> None:  # fmt: skip
    """Also stores each row's log2 of the softmax denominator."""
    head, row, at, shared, end = _own_queries(positions, heads, queries, BLOCK, STRIDE)
    k += head * length * DIM
    v += head * length * DIM
    query = _load(q + head * queries * DIM, row, queries, DIM)
    peak = tl.full((BLOCK,), -1e30, tl.float32)
    mass = tl.zeros((BLOCK,), tl.float32)
    total = tl.zeros((BLOCK, DIM), tl.float32)
    for MASKED in tl.static_range(2):
        for start in range(shared if MASKED else 0, end if MASKED else shared, STRIDE):
            column = start + tl.arange(0, STRIDE)
            score = product(query, tl.trans(_load(k, column, length, DIM)), None)
            if MASKED:
                score = tl.where(column[None, :] <= at[:, None], score, float("-inf"))
            higher = tl.maximum(peak, tl.max(score, 1) * scale)
            weight = tl.exp2(score * scale - higher[:, None])
            decay = tl.exp2(peak - higher)
            mass = mass * decay + tl.sum(weight, 1)
            if of_row is not None:
                kept = _kept(of_row, of_column, head, row, queries, column, length, threshold)
                weight = tl.where(kept, weight, 0.0)
            value = _load(v, column, length, DIM)
            total = product(weight.to(value.dtype), value, total * decay[:, None])
            peak = higher
    mass = tl.where(at < 0, 1.0, mass)
    _store(out + head * queries * DIM, row, queries, total * (gain / mass)[:, None], DIM)
    tl.store(log_sums + head * queries + row, peak + tl.log2(mass), row < queries)


@triton.jit(do_not_specialize=_SIZES)
def backward_queries(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, positions: tl.tensor, out: tl.tensor,
    log_sums: tl.tensor, d_out: tl.tensor, d_q: tl.tensor, means: tl.tensor, of_row: tl.tensor,
    of_column: tl.tensor, threshold: tl.tensor, gain: tl.tensor, scale: tl.tensor,
    heads: tl.tensor, queries: tl.tensor, length: tl.tensor, DIM: tl.constexpr,
    BLOCK: tl.constexpr, STRIDE: tl.constexpr,
) -> None:  # fmt: skip
    """Also stores `means`, each row's out . d_out, which `backward_keys` reads."""
    head, row, at, shared, end = _own_queries(positions, heads, queries, BLOCK, STRIDE)
    k += head * length * DIM
    v += head * length * DIM
    own = head * queries * DIM
    query = _load(q + own, row, queries, DIM)
    d_row = _load(d_out + own, row, queries, DIM)
    mean = tl.sum(_load(out + own, row, queries, DIM).to(tl.float32) * d_row.to(tl.float32), 1)
    tl.store(means + head * queries + row, mean, row < queries)
    log_sum = tl.load(log_sums + head * queries + row, row < queries, float("inf"))
    total = tl.zeros((BLOCK, DIM), tl.float32)
    for MASKED in tl.static_range(2):
        for start in range(shared if MASKED else 0, end if MASKED else shared, STRIDE):
            column = start + tl.arange(0, STRIDE)
            key = _load(k, column, length, DIM)
            score = product(query, tl.trans(key), None) * scale - log_sum[:, None]
            if MASKED:
                score = tl.where(column[None, :] <= at[:, None], score, float("-inf"))
            d_weight = product(d_row, tl.trans(_load(v, column, length, DIM)), None)
            if of_row is not None:
                kept = _kept(of_row, of_column, head, row, queries, column, length, threshold)
                d_weight = tl.where(kept, d_weight * gain, 0.0)
            d_score = tl.exp2(score) * (d_weight - mean[:, None])
            total = product(d_score.to(key.dtype), key, total)
    _store(d_q + own, row, queries, total * (scale * _LN2), DIM)


@triton.jit(do_not_specialize=[*_SIZES, "all_rows"])
def backward_keys(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, positions: tl.tensor, log_sums: tl.tensor,
    means: tl.tensor, d_out: tl.tensor, d_k: tl.tensor, d_v: tl.tensor, of_row: tl.tensor,
    of_column: tl.tensor, threshold: tl.tensor, gain: tl.tensor, scale: tl.tensor,
    heads: tl.tensor, queries: tl.tensor, length: tl.tensor, all_rows: tl.tensor,
    DIM: tl.constexpr, BLOCK: tl.constexpr, STRIDE: tl.constexpr,
) -> None:  # fmt: skip
    """With all_rows = 1, row r is at position r, so only the diagonal tiles need a mask."""
    blocks = tl.cdiv(length, BLOCK)
    head = (tl.program_id(0) // blocks).to(tl.int64)
    corner = tl.program_id(0) % blocks * BLOCK
    column = corner + tl.arange(0, BLOCK)
    own = head * length * DIM
    key = _load(k + own, column, length, DIM)
    value = _load(v + own, column, length, DIM)
    q += head * queries * DIM
    d_out += head * queries * DIM
    log_sums += head * queries
    means += head * queries
    positions += head // heads * queries
    first = corner * all_rows
    clear = tl.where(all_rows != 0, tl.minimum(corner + BLOCK, queries), queries)
    d_key = tl.zeros((BLOCK, DIM), tl.float32)
    d_value = tl.zeros((BLOCK, DIM), tl.float32)
    for MASKED in tl.static_range(2):
        for start in range(first if MASKED else clear, clear if MASKED else queries, STRIDE):
            row = start + tl.arange(0, STRIDE)
            query = _load(q, row, queries, DIM)
            d_row = _load(d_out, row, queries, DIM)
            log_sum = tl.load(log_sums + row, row < queries, float("inf"))
            score = product(key, tl.trans(query), None) * scale - log_sum[None, :]
            if MASKED:
                at = tl.load(positions + row, row < queries, -1)
                score = tl.where(column[:, None] <= at[None, :], score, float("-inf"))
            weight = tl.exp2(score)
            applied, d_weight = weight, product(value, tl.trans(d_row), None)
            if of_row is not None:
                kept = _kept(of_column, of_row, head, column, length, row, queries, threshold)
                applied = tl.where(kept, weight, 0.0)
                d_weight = tl.where(kept, d_weight * gain, 0.0)
            d_value = product(applied.to(d_row.dtype), d_row, d_value)
            d_score = weight * (d_weight - tl.load(means + row, row < queries, 0.0)[None, :])
            d_key = product(d_score.to(query.dtype), query, d_key)
    _store(d_k + own, column, length, d_key * (scale * _LN2), DIM)
    _store(d_v + own, column, length, d_value * gain, DIM)
