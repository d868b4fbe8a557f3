"""Sums of a table's rows: an embedding, or a convolution over embeddings."""

import torch
from torch import Tensor
from torch.nn import functional as F


def sum_rows(table: Tensor, index: Tensor) -> Tensor:
    """For each run, sums of L rows of its table: [R, V, C] and [R, N, L] -> [R, N, C]."""
    runs, rows, _ = table.shape
    first = torch.arange(runs, device=table.device)[:, None, None] * rows
    return F.embedding(index + first, table.flatten(0, 1)).sum(dim=2)


def sum_rows_by_product(table: Tensor, index: Tensor) -> Tensor:
    """The same through counts [R, N, V], which spares a GPU the sort in an embedding's backward."""
    counts = table.new_zeros(*index.shape[:2], table.shape[1])
    return counts.scatter_add_(2, index, table.new_ones(()).expand(index.shape)).bmm(table)
