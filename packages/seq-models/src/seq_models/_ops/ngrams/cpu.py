"""N-gram means on the CPU: each updates the mean at its n-gram's last occurrence. Time O(T N C)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from seq_models._ops.backend import note_backend
from seq_models._ops.lookup import select_rows
from seq_models._ops.simd import Floats, Indices, array, empty, kernel, zeros
from seq_models._ops.simd.vectors import LANES, fma, load, splat, store


@kernel
def _link(tokens: Indices, last: Indices, counts: Indices, seen: Indices) -> None:
    """Fill last and counts [B, T, N]: where each n-gram last ended (or -1), and how often it has.

    An n-gram is a token after an (n - 1)-gram, so its last occurrence lies one past an occurrence
    of that. The walk back over those passes each one at most once for each distinct token.
    seen [V] is scratch.
    """
    batch, length, orders = last.shape
    for b in range(batch):
        for token in range(len(seen)):
            seen[token] = -1
        for t in range(length):
            token = tokens[b, t]
            for n in range(orders):
                end = seen[token]
                if n and end >= 0:
                    before = last[b, t - 1, n - 1]
                    while before >= 0 and tokens[b, before + 1] != token:
                        before = last[b, before, n - 1]
                    end = before + 1 if before >= 0 else -1
                last[b, t, n], counts[b, t, n] = end, counts[b, end, n] + 1 if end >= 0 else 0
            seen[token] = t


@kernel
def _forward(x: Floats, last: Indices, counts: Indices, means: Floats) -> None:
    batch, length, orders, width = means.shape
    for b in range(batch):
        for t in range(length):
            for n in range(orders):
                own, end = ((b * length + t) * orders + n) * width, b * length + last[b, t, n]
                share = 1 / max(counts[b, t, n], 1)
                for j in range(0, width, LANES):
                    mean = splat(0.0)
                    if counts[b, t, n]:
                        mean = load(means, (end * orders + n) * width + j)
                        mean = fma(load(x, (end + 1) * width + j) - mean, share, mean)
                    store(means, own + j, mean)


@kernel
def _backward(d_x: Floats, last: Indices, counts: Indices, d_means: Floats, owed: Floats) -> None:
    """owed [T, N, C] is scratch: the gradient of each sum, from the sums that continue it."""
    batch, length, orders, width = d_means.shape
    for b in range(batch):
        for j in range(0, owed.size, LANES):
            store(owed, j, splat(0.0))
        for t in range(length - 1, -1, -1):
            for n in range(orders):
                own, end = (t * orders + n) * width, last[b, t, n]
                if end < 0:
                    continue
                share, row = 1 / counts[b, t, n], (b * length + end + 1) * width
                for j in range(0, width, LANES):
                    d = fma(load(d_means, b * owed.size + own + j), share, load(owed, own + j))
                    store(owed, (end * orders + n) * width + j, d)
                    store(d_x, row + j, load(d_x, row + j) + d)


class _Means(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, last: Indices, counts: Indices) -> Tensor:
        means = empty(*last.shape, x.shape[2])
        _forward(array(x), last, counts, means)
        ctx.links = last, counts
        return torch.from_numpy(means)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_means: Tensor) -> tuple[Tensor, None, None]:
        batch, length, orders, width = d_means.shape
        d_x, (last, counts) = zeros(batch, length, width), ctx.links
        _backward(d_x, last, counts, array(d_means), empty(length, orders, width))
        return torch.from_numpy(d_x), None, None


def ngram_means(
    x: Tensor, tokens: Tensor, orders: int, positions: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """See `reference.ngram_means`. C is a multiple of 16."""
    note_backend("ngram_means", "numba")
    rows = array(tokens.flatten(0, 1))
    last, counts = (np.empty((*rows.shape, orders), np.int64) for _ in range(2))
    _link(rows, last, counts, np.empty(rows.max() + 1, np.int64))
    means = _Means.apply(x.flatten(0, 1), last, counts)  # type: ignore[no-untyped-call]
    means = select_rows(means.view(*tokens.shape, -1), positions)
    found = select_rows(torch.from_numpy(counts).view(*tokens.shape, orders), positions)
    return torch.unflatten(means, 3, (orders, -1)), found
