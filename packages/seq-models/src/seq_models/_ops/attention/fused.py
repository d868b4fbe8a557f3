"""Attention through the Triton kernels. Time O(Q T) and memory O(Q + T) for each head."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from seq_models._ops.attention import kernels
from seq_models._ops.attention.packing import pack
from seq_models._ops.attention.reference import rope_angles
from seq_models._ops.dropout import Mask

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
