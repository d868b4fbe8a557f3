"""Rows picked by index, with a run axis: an embedding, or a convolution over embeddings."""

import torch
from torch import Tensor
from torch.nn import functional as F

from seq_models._ops.dense import affine
from seq_models._ops.lookup import cpu
from seq_models._ops.simd import supports
from seq_models._ops.simd.vectors import LANES

# Counts as wide as this cost a GPU about as much memory as the rows that they pick.
_MOST_COUNTED_ROWS = 160


def sum_rows(table: Tensor, index: Tensor) -> Tensor:
    """For each run, sums of L rows of its table: [R, V, C] and [R, ..., L] -> [R, ..., C]."""
    _, rows, width = table.shape
    if table.is_cuda and rows <= _MOST_COUNTED_ROWS:
        return sum_rows_by_product(table, index)
    flat = index.flatten(1, -2)
    if supports(table) and width % LANES == 0:
        sums = cpu.sum_rows(table, flat)
    else:
        sums = reference(table, flat)
    return sums.view(*index.shape[:-1], width)


def lookup(table: Tensor, index: Tensor) -> Tensor:
    """Each run's rows of its own table: [R, V, C] and [R, ...] -> [R, ..., C]."""
    return sum_rows(table, index[..., None])


def select_rows(x: Tensor, positions: Tensor | None) -> Tensor:
    """The rows [R, B, Q, C] of x [R, B, T, C] at positions [R, B, Q]; None means all."""
    if positions is None:
        return x
    return x.gather(2, positions[..., None].expand(-1, -1, -1, x.shape[-1]))


def reference(table: Tensor, index: Tensor) -> Tensor:
    """`sum_rows`, written plainly: [R, V, C] and [R, N, L] -> [R, N, C]."""
    runs, rows, _ = table.shape
    first = torch.arange(runs, device=table.device)[:, None, None] * rows
    return F.embedding(index + first, table.flatten(0, 1)).sum(dim=2)


def sum_rows_by_product(table: Tensor, index: Tensor) -> Tensor:
    """The same through counts, which spares a GPU the sort in an embedding's backward."""
    table = F.pad(table, (0, 0, 0, -table.shape[1] % 8))  # tensor cores need aligned rows
    counts = table.new_zeros(*index.shape[:-1], table.shape[1])
    counts.scatter_add_(-1, index, table.new_ones(()).expand(index.shape))
    return affine(counts, table, None)
