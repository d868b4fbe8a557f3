# mypy: allow-untyped-decorators
"""Attention through the Triton kernels. Time O(Q T) and memory O(Q + T) for each head.

RoPE is fused with the copy into the layout that the kernels read. Rotating each key once there is
cheaper than rotating it in every tile that meets it.
"""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from seq_models._ops.attention import kernels
from seq_models._ops.attention.reference import rope_angles
from seq_models._ops.dropout import Mask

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


# 64 rows on 4 warps are one tensor-core instruction on Hopper, and waste little on the diagonal.
_BLOCK = 64


def _launch(kernel: Any, owned: Tensor, *arguments: object) -> None:
    """One program for each block of the rows of `owned` [N, H, rows, DIM]."""
    sequences, heads, rows, size = owned.shape
    stride = 64 if owned.dtype == torch.bfloat16 else 32  # float32 tiles take thrice the registers
    grid = (sequences * heads * -(-rows // _BLOCK),)
    kernel[grid](*arguments, DIM=size, BLOCK=_BLOCK, STRIDE=stride, num_warps=4, num_stages=3)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        positions: Tensor,
        shared: tuple[object, ...],
        all_rows: bool,
    ) -> Tensor:
        out, log_sums = torch.empty_like(q), q.new_empty(q.shape[:3], dtype=torch.float32)
        ctx.shared, ctx.all_rows = shared, int(all_rows)
        _launch(kernels.forward, q, q, k, v, positions, out, log_sums, *ctx.shared)
        ctx.save_for_backward(q, k, v, positions, out, log_sums)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v, positions, out, log_sums = ctx.saved_tensors
        d_out = d_out.contiguous()
        d_q, d_k, d_v, means = map(torch.empty_like, (q, k, v, log_sums))
        _launch(
            kernels.backward_queries, q,
            q, k, v, positions, out, log_sums, d_out, d_q, means, *ctx.shared,
        )  # fmt: skip
        _launch(
            kernels.backward_keys, k,
            q, k, v, positions, log_sums, means, d_out, d_k, d_v, *ctx.shared, ctx.all_rows,
        )  # fmt: skip
        return d_q, d_k, d_v, None, None, None


def rows_and_keys(positions: Tensor | None, x: Tensor) -> tuple[Tensor, Tensor]:
    """The int32 positions of queries [R B, Q] and keys [R B, T], for x [R, B, T, ...]."""
    runs, batch, length = x.shape[:3]
    keys = torch.arange(length, device=x.device, dtype=torch.int32).repeat(runs * batch, 1)
    if positions is None:
        return keys, keys
    # The kernels use positions as addresses, and cannot raise.
    return positions.flatten(0, 1).clamp(0, length - 1).int().contiguous(), keys


def attend_packed(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    rows: Tensor,
    runs: int,
    size: int,
    mask: Mask | None,
    *,
    all_rows: bool,
) -> Tensor:
    """Attention from and to the layout of `pack`, for heads that had this size before padding."""
    sequences, heads, length, _ = k.shape
    dropout: tuple[object, ...] = (None, None, 0, 1.0)
    if mask is not None:
        shape = (runs, sequences // runs, heads, -1)
        hashes = (x.expand(shape).contiguous() for x in (mask.of_row, mask.of_column))
        dropout = (*hashes, mask.threshold, float(mask.gain))
    # The last arguments of all three kernels.
    shared = (*dropout, size**-0.5 * math.log2(math.e), heads, q.shape[2], length)
    out: Tensor = _Attend.apply(q, k, v, rows, shared, all_rows)  # type: ignore[no-untyped-call]
    return out


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    positions: Tensor | None,
    rope_base: float | None,
    mask: Mask | None = None,
) -> Tensor:
    """See `reference.attention`. Heads of up to 32, all float32 or all bf16."""
    runs, batch, _, _, size = k.shape
    rows, keys = rows_and_keys(positions, k)
    q, k, v = (x.flatten(0, 1) for x in (q, k, v))
    table = None
    if rope_base is not None:
        angles = rope_angles(keys[0], size, rope_base)
        table = torch.cat([angles.cos(), angles.sin()], dim=1)
    packed = pack(q, rows, table), pack(k, keys, table), pack(v, keys, None)
    out = attend_packed(*packed, rows, runs, size, mask, all_rows=positions is None)
    return torch.unflatten(out[..., :size].transpose(1, 2), 0, (runs, batch))
