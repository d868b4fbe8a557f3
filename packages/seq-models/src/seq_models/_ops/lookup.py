"""Rows picked by index, with a run axis."""

import torch
from torch import Tensor
from torch.nn import functional as F

# Up to this size a product with one-hot rows spares a GPU the sort of an embedding's backward.
_ONE_HOT_ROWS = 64


def lookup(table: Tensor, index: Tensor) -> Tensor:
    """Each run's rows of its own table: [R, V, C] and [R, ...] -> [R, ..., C]."""
    runs, rows, width = table.shape
    flat = index.flatten(1)
    if table.is_cuda and rows <= _ONE_HOT_ROWS:
        one_hot = flat[..., None] == torch.arange(rows, device=table.device)
        picked = torch.bmm(one_hot.to(table.dtype), table)
    else:
        first = torch.arange(runs, device=table.device)[:, None] * rows
        picked = F.embedding(flat + first, table.flatten(0, 1))
    return picked.view(*index.shape, width)


def select_rows(x: Tensor, positions: Tensor | None) -> Tensor:
    """The rows [R, B, Q, C] of x [R, B, T, C] at positions [R, B, Q]; None means all."""
    if positions is None:
        return x
    return x.gather(2, positions[..., None].expand(-1, -1, -1, x.shape[-1]))
