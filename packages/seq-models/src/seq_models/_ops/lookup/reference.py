"""Sums of a table's rows: an embedding, or a convolution over embeddings."""

import torch
from torch import Tensor
from torch.nn import functional as F

from seq_models._ops.dense import affine


def sum_rows(table: Tensor, index: Tensor) -> Tensor:
    """For each run, sums of L rows of its table: [R, V, C] and [R, N, L] -> [R, N, C]."""
    runs, rows, _ = table.shape
    first = torch.arange(runs, device=table.device)[:, None, None] * rows
    return F.embedding(index + first, table.flatten(0, 1)).sum(dim=2)


def sum_rows_by_product(table: Tensor, index: Tensor) -> Tensor:
    """The same through counts, which spares a GPU the sort in an embedding's backward."""
    table = F.pad(table, (0, 0, 0, -table.shape[1] % 8))  # tensor cores need aligned rows
    counts = table.new_zeros(*index.shape[:-1], table.shape[1])
    counts.scatter_add_(-1, index, table.new_ones(()).expand(index.shape))
    return affine(counts, table, None)
