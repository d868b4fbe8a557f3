# mypy: allow-untyped-decorators
"""RoPE, fused with the copy into the layout that the attention kernels read.

Rotating each key once here is cheaper than rotating it in every tile that meets it.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

_ROWS = 32


@triton.jit(do_not_specialize=range(15))
def turn(
    source: tl.tensor, target: tl.tensor, positions: tl.tensor, table: tl.tensor, sign: tl.tensor,
    heads: tl.tensor, rows: tl.tensor, size: tl.tensor, width: tl.tensor,
    source_sequence: tl.tensor, source_row: tl.tensor, source_head: tl.tensor,
    target_sequence: tl.tensor, target_row: tl.tensor, target_head: tl.tensor, DIM: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """Copy `size` columns of [N, rows, heads, :], turned by sign x angle; zeros fill up to `width`.

    A row of the table holds a position's cosines, then its sines. With sign 0 it is not read.
    """
    blocks = tl.cdiv(rows, ROWS)
    head = (tl.program_id(0) % heads).to(tl.int64)
    row = (tl.program_id(0) // heads % blocks * ROWS + tl.arange(0, ROWS)[:, None]).to(tl.int64)
    sequence = (tl.program_id(0) // heads // blocks).to(tl.int64)
    column = tl.arange(0, DIM)[None, :]
    inside = (row < rows) & (column < size)
    source += sequence * source_sequence + row * source_row + head * source_head
    x = tl.load(source + column, inside, 0.0).to(tl.float32)
    if sign != 0:
        half = size // 2
        low = column < half
        partner = tl.load(source + tl.where(low, column + half, column - half), inside, 0.0)
        at = tl.load(positions + sequence * rows + row, row < rows, 0).to(tl.int64)
        cosines = table + at * size + tl.where(low, column, column - half)
        sin = tl.load(cosines + half, inside, 0.0) * tl.where(low, -sign, sign)
        x = x * tl.load(cosines, inside, 0.0) + partner.to(tl.float32) * sin
    target += sequence * target_sequence + row * target_row + head * target_head
    tl.store(target + column, x, (row < rows) & (column < width))


def padded_size(size: int) -> int:
    """The head size inside the kernels: a tile product needs an inner dimension of 16 or more."""
    return 16 if size <= 16 else 32


def _copy(source: Tensor, target: Tensor, positions: Tensor, table: Tensor, sign: int) -> None:
    sequences, rows, heads, width = target.shape
    if source.stride(3) != 1:
        source = source.contiguous()
    size = min(width, source.shape[3])
    turn[(sequences * heads * triton.cdiv(rows, _ROWS),)](
        source, target, positions, table, sign, heads, rows, size, width,
        *source.stride()[:3], *target.stride()[:3], padded_size(size), _ROWS,
    )  # fmt: skip


class _Pack(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, positions: Tensor, table: Tensor, sign: int) -> Tensor:
        sequences, rows, heads, size = ctx.shape = x.shape
        ctx.sign = sign
        ctx.save_for_backward(positions, table)
        packed = x.new_empty(sequences, heads, rows, padded_size(size))
        _copy(x, packed.transpose(1, 2), positions, table, sign)
        return packed

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_packed: Tensor) -> tuple[Tensor, None, None, None]:
        positions, table = ctx.saved_tensors
        d_x = d_packed.new_empty(ctx.shape)
        _copy(d_packed.transpose(1, 2), d_x, positions, table, -ctx.sign)
        return d_x, None, None, None


def pack(x: Tensor, positions: Tensor, table: Tensor | None) -> Tensor:
    """[N, rows, H, D] -> contiguous [N, H, rows, padded D], rotated if there is a table [T, D].

    Positions are contiguous [N, rows] int32.
    """
    packed: Tensor
    if table is None:
        packed = _Pack.apply(x, positions, x.new_empty(1, dtype=torch.float32), 0)  # type: ignore[no-untyped-call]
    else:
        packed = _Pack.apply(x, positions, table, 1)  # type: ignore[no-untyped-call]
    return packed
