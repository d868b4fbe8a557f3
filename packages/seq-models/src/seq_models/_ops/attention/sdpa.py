"""Attention through PyTorch's own kernel, the runs folded into its batch."""

import torch
from torch import Tensor
from torch.nn import functional as F

from seq_models._ops.attention.reference import rotate

# Scored rows need an explicit mask, so they go in blocks whose masks have at most this many cells.
_MASK_CELLS = 1 << 25
# PyTorch's CUDA kernels lay the batch along an axis of their grid that ends here.
_MOST_SEQUENCES = 65_535


def attend(q: Tensor, k: Tensor, v: Tensor, positions: Tensor | None) -> Tensor:
    """`attention` for queries and keys that are already rotated."""
    runs, batch = k.shape[:2]
    q, k, v = (x.flatten(0, 1).transpose(1, 2) for x in (q, k, v))
    mixed = _folded(q, k, v, None if positions is None else positions.flatten(0, 1))
    return torch.unflatten(mixed.transpose(1, 2), 0, (runs, batch))


def _folded(q: Tensor, k: Tensor, v: Tensor, positions: Tensor | None) -> Tensor:
    """The same for [N, H, rows, D] and positions [N, Q]."""
    sequences, _, length, _ = k.shape
    if sequences > _MOST_SEQUENCES:
        halves = slice(sequences // 2), slice(sequences // 2, None)
        return torch.cat(
            [_folded(q[s], k[s], v[s], None if positions is None else positions[s]) for s in halves]
        )
    if positions is None:
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)
    keys = torch.arange(length, device=k.device)
    size = max(1, _MASK_CELLS // (sequences * length))
    blocks = zip(torch.split(q, size, 2), torch.split(positions, size, 1), strict=True)
    parts = [
        F.scaled_dot_product_attention(block, k, v, keys <= rows[:, None, :, None])
        for block, rows in blocks
    ]
    return torch.cat(parts, dim=2)


def attention(
    q: Tensor, k: Tensor, v: Tensor, positions: Tensor | None, rope_base: float | None
) -> Tensor:
    """See `reference.attention`."""
    keys = torch.arange(k.shape[2], device=k.device)
    rows = keys if positions is None else positions
    return attend(rotate(q, rows, rope_base), rotate(k, keys, rope_base), v, positions)
