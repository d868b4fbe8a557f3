"""A first layer's attention on the CPU, without the T x T matrix.

There a score depends only on (query token, key token, distance), so V V T exponentials serve the
whole batch, and a value depends only on its token, so each row needs just the share of its
attention that goes to each token. That is one addition for each pair of positions and four heads.
"""

from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from seq_models._ops.attention.cpu import rope_turns
from seq_models._ops.backend import note_backend
from seq_models._ops.simd import Floats, Indices, array, empty, kernel, part, supports
from seq_models._ops.simd.vectors import at, load4, splat4, store
from seq_models._ops.threads import spread

_HEADS = 4  # in one vector
# Scores are shifted by the table's largest, not the row's. Within this range nothing underflows.
_SCORE_RANGE = 60.0
_MOST_CELLS = 1 << 24
_PAIR_COST = 4  # of one head's addition, in a matrix product's multiply-adds


def token_shares(q: Tensor, k: Tensor, tokens: Tensor, rope_base: float | None) -> Tensor | None:
    """`attention_weights` of every row, summed over the keys of each token.

    Args:
        q: [R, V, H, D], the query of each token.
        k: [R, V, H, D].
        tokens: [R, B, T].
        rope_base: as in `attention`.

    Returns:
        [R, B, T, V, H], or None where ordinary attention is cheaper or safer.
    """
    (runs, vocab, heads, size), (_, batch, length) = q.shape, tokens.shape
    pays = 4 * vocab**2 <= batch * length and vocab**2 * heads * length <= _MOST_CELLS
    if not (runs == 1 and pays and supports(q, k)):
        return None
    q, k = q[0, :, None] * size**-0.5, k[0, None]
    if rope_base is None:
        scores = (q * k).sum(dim=-1, keepdim=True).expand(-1, -1, -1, length)
    else:
        (q_low, q_high), (k_low, k_high) = q.chunk(2, dim=-1), k.chunk(2, dim=-1)
        by_turn = torch.cat([q_low * k_low + q_high * k_high, q_low * k_high - q_high * k_low], -1)
        scores = by_turn @ rope_turns(length, size, rope_base).T  # [V, V, H, distance]
    top = scores.detach().amax(dim=(1, 3), keepdim=True)
    # Every row attends to itself, which bounds its sum from below.
    own = scores.detach()[..., 0].diagonal().T
    if not (top.view(vocab, heads) - own).max() < _SCORE_RANGE:
        return None
    note_backend("first attention", "numba")
    if spare := -heads % _HEADS:
        scores, top = F.pad(scores, (0, 0, 0, spare)), F.pad(top, (0, 0, 0, spare))
    shares: Tensor = _apply(scores, top, tokens[0])
    return (shares[..., :heads] if spare else shares)[None]


def _places(tokens: Indices, vocab: int) -> tuple[Indices, Indices]:
    """Each row's positions sorted by token [B, T], and where each token's begin [B, V + 1]."""
    batch = len(tokens)
    counts = np.bincount(
        (tokens + vocab * np.arange(batch)[:, None]).ravel(), minlength=batch * vocab
    )
    starts = np.zeros((batch, vocab + 1), np.int64)
    starts[:, 1:] = counts.reshape(batch, vocab).cumsum(axis=1)
    return np.argsort(tokens.astype(np.int16), axis=1, kind="stable"), starts


@part
def _seen(order: Indices, b: int, end: int, stop: int, position: int) -> int:
    """Advance `end` past the keys that stand at or before the position."""
    while end < stop and order[b, end] <= position:
        end += 1
    return end


@kernel
def _forward(
    table: Floats, order: Indices, starts: Indices, out: tuple[Floats, Floats], line: Floats
) -> None:
    """Fill shares [B, T, V, H] and totals [B, T, H] from table [V, V, H, T]. line is [T, 4]."""
    shares, totals = out
    batch, length, vocab, heads = shares.shape
    for pair in range(vocab * vocab):
        u, w = pair // vocab, pair % vocab
        for h in range(0, heads, _HEADS):
            for distance in range(length):
                for lane in range(_HEADS):
                    line[distance, lane] = table[u, w, h + lane, distance]
            for b in range(batch):
                first = end = starts[b, w]

                for query in range(starts[b, u], starts[b, u + 1]):
                    i = order[b, query]
                    end = _seen(order, b, end, starts[b, w + 1], i)
                    back, even, odd = at(line, _HEADS * i), splat4(0.0), splat4(0.0)
                    for key in range(first, end - 1, 2):
                        even = even + load4(back, -_HEADS * order[b, np.uint64(key)])
                        odd = odd + load4(back, -_HEADS * order[b, np.uint64(key + 1)])
                    if (end - first) & 1:
                        even = even + load4(back, -_HEADS * order[b, np.uint64(end - 1)])
                    store(shares, ((b * length + i) * vocab + w) * heads + h, even + odd)
    for row in range(batch * length):
        for h in range(0, heads, _HEADS):
            cells, total = at(shares, row * vocab * heads + h), splat4(0.0)
            for w in range(vocab):
                total = total + load4(cells, w * heads)
            for w in range(vocab):
                store(cells, w * heads, load4(cells, w * heads) / total)
            store(totals, row * heads + h, total)


@kernel
def _backward(
    saved: tuple[Floats, Floats, Floats],
    order: Indices,
    starts: Indices,
    d_shares: Floats,
    out: tuple[Floats, Floats],
    line: Floats,
) -> None:
    """Fill d_scores [V, V, H, T], by way of d_mass [B, T, V, H] before the division."""
    (table, shares, totals), (d_scores, d_mass) = saved, out
    batch, length, vocab, heads = shares.shape
    for row in range(batch * length):
        for h in range(0, heads, _HEADS):
            cells = range(row * vocab * heads + h, (row + 1) * vocab * heads, heads)
            mean, total = splat4(0.0), load4(totals, row * heads + h)
            for cell in cells:
                mean = mean + load4(shares, cell) * load4(d_shares, cell)
            for cell in cells:
                store(d_mass, cell, (load4(d_shares, cell) - mean) / total)
    for pair in range(vocab * vocab):
        u, w = pair // vocab, pair % vocab
        for h in range(0, heads, _HEADS):
            for distance in range(length):
                store(line, _HEADS * distance, splat4(0.0))
            for b in range(batch):
                first = end = starts[b, w]

                for query in range(starts[b, u], starts[b, u + 1]):
                    i = order[b, query]
                    end = _seen(order, b, end, starts[b, w + 1], i)
                    back = at(line, _HEADS * i)
                    gradient = load4(d_mass, ((b * length + i) * vocab + w) * heads + h)
                    for key in range(first, end):
                        cell = -_HEADS * order[b, np.uint64(key)]
                        store(back, cell, load4(back, cell) + gradient)
            for lane in range(_HEADS):
                for distance in range(length):
                    weight = table[u, w, h + lane, distance]
                    d_scores[u, w, h + lane, distance] = weight * line[distance, lane]


class _TokenShares(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, top: Tensor, tokens: Tensor) -> Tensor:
        vocab, _, heads, length = scores.shape
        # The floor keeps denormals out, and is far below the rounding of any row's sum.
        table = (scores - top).clamp_(min=-_SCORE_RANGE - 25).exp_()
        shares, totals = (
            table.new_empty(*tokens.shape, *row) for row in ((vocab, heads), (heads,))
        )
        order, starts = ctx.places = _places(array(tokens), vocab)
        weights, of_token, of_row = array(table), array(shares), array(totals)

        def go(own: slice) -> None:
            out = (of_token[own], of_row[own])
            _forward(weights, order[own], starts[own], out, empty(length, _HEADS))

        spread(go, len(tokens), _PAIR_COST * heads * length**2)
        ctx.save_for_backward(table, shares, totals)
        return shares

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_shares: Tensor) -> tuple[Tensor | None, ...]:
        table, shares, totals = map(array, ctx.saved_tensors)
        order, starts = ctx.places
        (batch, length, _, heads), d_rows = shares.shape, array(d_shares)

        def go_back(own: slice) -> Floats:
            saved = (table, shares[own], totals[own])
            out = (empty(*table.shape), empty(*saved[1].shape))
            _backward(saved, order[own], starts[own], d_rows[own], out, empty(length, _HEADS))
            return out[0]

        parts = spread(go_back, batch, _PAIR_COST * heads * length**2)
        return torch.from_numpy(reduce(np.add, parts)), None, None


_apply: Any = _TokenShares.apply
