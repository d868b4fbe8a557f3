"""Attention through PyTorch's own kernel, the runs folded into its batch."""

import torch
from torch import Tensor
from torch.nn import functional as F

from seq_models._ops.attention.reference import rotate

# Scored rows need an explicit mask, so they go in blocks whose masks have at most this many cells.
_MASK_CELLS = 1 << 25


def attend(q: Tensor, k: Tensor, v: Tensor, positions: Tensor | None) -> Tensor:
    """`attention` for queries and keys that are already rotated."""
    runs, batch, length = k.shape[:3]
    q, k, v = (x.flatten(0, 1).transpose(1, 2) for x in (q, k, v))
    if positions is None:
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    else:
        keys = torch.arange(length, device=k.device)
        size = max(1, _MASK_CELLS // (runs * batch * length))
        blocks = zip(
            torch.split(q, size, 2), torch.split(positions.flatten(0, 1), size, 1), strict=True
        )
        parts = [
            F.scaled_dot_product_attention(block, k, v, keys <= rows[:, None, :, None])
            for block, rows in blocks
        ]
        mixed = torch.cat(parts, dim=2)
    return torch.unflatten(mixed.transpose(1, 2), 0, (runs, batch))


def attention(
    q: Tensor, k: Tensor, v: Tensor, positions: Tensor | None, rope_base: float | None
) -> Tensor:
    """See `reference.attention`."""
    keys = torch.arange(k.shape[2], device=k.device)
    rows = keys if positions is None else positions
    return attend(rotate(q, rows, rope_base), rotate(k, keys, rope_base), v, positions)
