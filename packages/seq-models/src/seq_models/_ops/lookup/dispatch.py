"""The choice of a path, by the tensors' device, type and size."""

from torch import Tensor

from seq_models._ops.lookup import cpu, reference
from seq_models._ops.simd import supports
from seq_models._ops.simd.vectors import LANES

# Counts as wide as this cost a GPU about as much memory as the rows that they pick.
_MOST_COUNTED_ROWS = 160


def sum_rows(table: Tensor, index: Tensor) -> Tensor:
    """For each run, sums of L rows of its table: [R, V, C] and [R, ..., L] -> [R, ..., C]."""
    _, rows, width = table.shape
    if table.is_cuda and rows <= _MOST_COUNTED_ROWS:
        return reference.sum_rows_by_product(table, index)
    flat = index.flatten(1, -2)
    if supports(table) and width % LANES == 0:
        sums = cpu.sum_rows(table, flat)
    else:
        sums = reference.sum_rows(table, flat)
    return sums.view(*index.shape[:-1], width)


def lookup(table: Tensor, index: Tensor) -> Tensor:
    """Each run's rows of its own table: [R, V, C] and [R, ...] -> [R, ..., C]."""
    return sum_rows(table, index[..., None])


def select_rows(x: Tensor, positions: Tensor | None) -> Tensor:
    """The rows [R, B, Q, C] of x [R, B, T, C] at positions [R, B, Q]; None means all."""
    if positions is None:
        return x
    return x.gather(2, positions[..., None].expand(-1, -1, -1, x.shape[-1]))
