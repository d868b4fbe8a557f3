"""N-gram means as running sums over the positions sorted by n-gram. Time O(T (C + log T)).

Shapes are static and nothing waits for the device, so a CUDA graph can hold it.
"""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from seq_models._ops.lookup import select_rows


def _groups(tokens: Tensor, orders: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """For each n: the positions in order of their n-grams, each one's rank, and its group's."""
    length = tokens.shape[2]
    columns = torch.arange(length, device=tokens.device).expand_as(tokens)
    codes = tokens.contiguous()
    for _ in range(orders):
        ordered, order = codes.sort(dim=2, stable=True)
        rank = torch.empty_like(order).scatter(2, order, columns)
        first = torch.searchsorted(ordered, codes)
        yield order, rank, first
        # A longer n-gram is a token and the group before it, so no code overflows.
        codes = F.pad(first[:, :, :-1], (1, 0), value=length).add_(tokens, alpha=length + 1)


def ngram_means(
    x: Tensor, tokens: Tensor, orders: int, positions: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """See `reference.ngram_means`."""
    means, counts = [], []
    for order, rank, first in _groups(tokens, orders):
        if positions is not None:
            rank, first = rank.gather(2, positions), first.gather(2, positions)
        following = select_rows(x, (order + 1).clamp(max=tokens.shape[2] - 1))
        # A group's sum is a difference of two long sums, which float32 would blur.
        sums = F.pad(following.cumsum(2, dtype=torch.float64), (0, 0, 1, 0))
        counts.append(rank - first)
        total = (select_rows(sums, rank) - select_rows(sums, first)).to(x.dtype)
        means.append(total / counts[-1].clamp(min=1)[..., None])
    return torch.stack(means, dim=3), torch.stack(counts, dim=3)
