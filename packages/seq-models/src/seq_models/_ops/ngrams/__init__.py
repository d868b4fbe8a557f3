"""The means of n-gram heads (Akyürek et al. 2024). N is the highest order."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from seq_models._ops.lookup import select_rows
from seq_models._ops.ngrams import cpu, reference
from seq_models._ops.simd import supports
from seq_models._ops.simd.vectors import LANES

# For so few rows, as in decoding, a mask costs less than the means of the whole sequence.
_MOST_MASKED_ROWS = 4


def ngram_means(
    x: Tensor, tokens: Tensor, orders: int, positions: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`reference.ngram_means`, on the fastest path for these tensors."""
    if positions is not None and positions.shape[2] <= _MOST_MASKED_ROWS:
        return reference.ngram_means(x, tokens, orders, positions)
    if supports(x) and x.shape[3] % LANES == 0:
        return cpu.ngram_means(x, tokens, orders, positions)
    return by_sorting(x, tokens, orders, positions)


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


def by_sorting(
    x: Tensor, tokens: Tensor, orders: int, positions: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The same as running sums over the positions sorted by n-gram. Time O(T (C + log T)).

    Shapes are static and nothing waits for the device, so a CUDA graph can hold it.
    """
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
