"""Rows picked by index, with a run axis: an embedding, or a convolution over embeddings."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from seq_models._ops.dense import affine
from seq_models._ops.simd import Floats, Indices, array, kernel, supports
from seq_models._ops.simd.vectors import LANES, at, load, splat, store

# Counts as wide as this cost a GPU about as much memory as the rows that they pick.
_MOST_COUNTED_ROWS = 160


def sum_rows(table: Tensor, index: Tensor) -> Tensor:
    """For each run, sums of L rows of its table: [R, V, C] and [R, ..., L] -> [R, ..., C]."""
    _, rows, width = table.shape
    if table.is_cuda and rows <= _MOST_COUNTED_ROWS:
        return sum_rows_by_product(table, index)
    flat = index.flatten(1, -2)
    if supports(table) and width % LANES == 0:
        sums = sum_rows_on_cpu(table, flat)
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


@kernel
def _forward(table: Floats, index: Indices, out: Floats) -> None:
    (runs, rows, width), (_, count, terms) = table.shape, index.shape
    for run in range(runs):
        own = at(table, run * rows * width)
        for n in range(count):
            for j in range(0, width, LANES):
                total = splat(0.0)
                for term in range(terms):
                    total = total + load(own, index[run, n, term] * width + j)
                store(out, (run * count + n) * width + j, total)


@kernel
def _backward(d_table: Floats, index: Indices, d_out: Floats) -> None:
    (runs, rows, width), (_, count, terms) = d_table.shape, index.shape
    for run in range(runs):
        for n in range(count):
            for term in range(terms):
                row = at(d_table, (run * rows + index[run, n, term]) * width)
                for j in range(0, width, LANES):
                    store(row, j, load(row, j) + load(d_out, (run * count + n) * width + j))


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, index: Tensor) -> Tensor:
        out = table.new_empty(*index.shape[:2], table.shape[2])
        _forward(array(table), array(index), array(out))
        ctx.save_for_backward(index)
        ctx.shape = table.shape
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, None]:
        d_table = d_out.new_zeros(ctx.shape)
        _backward(array(d_table), array(ctx.saved_tensors[0]), array(d_out))
        return d_table, None


def sum_rows_on_cpu(table: Tensor, index: Tensor) -> Tensor:
    """The same for C a multiple of 16. An embedding's backward dispatches once for every row."""
    sums: Tensor = _SumRows.apply(table, index)  # type: ignore[no-untyped-call]
    return sums
