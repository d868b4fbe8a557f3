"""Sums of rows on the CPU, where an embedding's backward dispatches once for every row."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from seq_models._ops.simd import Floats, Indices, array, kernel
from seq_models._ops.simd.vectors import LANES, at, load, splat, store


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


def sum_rows(table: Tensor, index: Tensor) -> Tensor:
    """See `reference.sum_rows`. C is a multiple of 16."""
    sums: Tensor = _SumRows.apply(table, index)  # type: ignore[no-untyped-call]
    return sums
