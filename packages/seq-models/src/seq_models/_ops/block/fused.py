"""The block as a kernel before attention and one after it. Weights' gradients are plain products.

The weights are laid out for the kernels, which then need not know the size of a head or of the MLP:
a head's columns go in RoPE's pairs, and zeros pad heads and the MLP to whole tiles.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from seq_models._ops.attention.fused import attend_packed, padded_size, rows_and_keys
from seq_models._ops.attention.reference import rope_angles
from seq_models._ops.block import finish_kernels, tiling
from seq_models._ops.block.projection import Projection
from seq_models._ops.dropout import Mask
from seq_models._ops.lookup import select_rows
from seq_models._ops.tiles import aligned


class _Finish(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, mask: Mask | None, x: Tensor, mixed: Tensor, *layers: Tensor) -> Tensor:
        output, _, up, up_bias, down, _ = layers
        if mask is None:
            dropout = (*[x.new_empty(1, dtype=torch.int32)] * 2, 0, 0, 1.0)
        else:
            hashes = (aligned(h.expand(*x.shape[:2], 1, -1)) for h in (mask.of_row, mask.of_column))
            dropout = (*hashes, 1, mask.threshold, float(mask.gain))
        chunk = tiling.chunk_of(x)
        sizes = (output.shape[1] // chunk, up.shape[2] // chunk, mixed.shape[3] // 16)
        ctx.shared, ctx.drops = (*dropout, *sizes), mask is not None
        middle, out = torch.empty_like(x), torch.empty_like(x)
        tiling.launch(finish_kernels.finish, x, mixed, *layers, middle, out, *ctx.shared)
        ctx.save_for_backward(middle, mixed, output, up, up_bias, down)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        middle, mixed, output, up, _, _ = saved = ctx.saved_tensors
        (runs, width, layer), d_out, d_mixed = up.shape, aligned(d_out), torch.empty_like(mixed)
        joined, d_middle, normals, d_sums, hidden = (
            middle.new_empty(*middle.shape[:3], columns)
            for columns in (output.shape[1], width, width, layer, layer)
        )
        d_added = torch.empty_like(d_out) if ctx.drops else d_out
        shares = up.new_empty(
            runs, tiling.blocks_of(middle), layer + 2 * width, dtype=torch.float32
        )
        factors = (joined, d_middle, normals, d_sums, hidden, d_added)
        tiling.launch(
            finish_kernels.finish_back, *saved, d_out, d_mixed, *factors, shares, *ctx.shared
        )
        d_weights = map(tiling.weight_gradient, factors[::2], factors[1::2])
        d_biases = torch.split(shares.sum(1), [width, layer, width], dim=1)
        d_layers = (d for pair in zip(d_weights, d_biases, strict=True) for d in pair)
        return None, d_middle, d_mixed, *d_layers


def _padded(x: Tensor, multiple: int) -> Tensor:
    spare = -x.shape[-1] % multiple
    return F.pad(x, (0, spare)) if spare else x


def _for_heads(x: Tensor, size: int, *, paired: bool) -> Tensor:
    """[..., n D] -> [..., n DIM]. In pairs, a head's columns i and i + D / 2 become neighbours."""
    heads = torch.unflatten(x, -1, (-1, size))
    if paired:
        heads = torch.unflatten(heads, -1, (2, -1)).mT.flatten(-2)
    return _padded(heads, padded_size(size)).flatten(-2)


def block(
    x: Tensor,
    positions: Tensor | None,
    heads: int,
    rope_base: float | None,
    of_weights: Mask | None,
    of_mlp: Mask | None,
    *layers: Tensor,
) -> Tensor:
    """See `reference`. The biases are float32; x and the weights all float32 or all bf16."""
    qkv, qkv_bias, output, output_bias, up, up_bias, down, down_bias = layers
    x, size, paired = aligned(x), x.shape[3] // heads, rope_base is not None
    rows, keys = rows_and_keys(positions, x)
    turns = x.new_empty(1, padded_size(size), dtype=torch.float32)
    if rope_base is not None:
        angles = rope_angles(keys[0], size, rope_base)
        turns = _for_heads(torch.cat([angles.cos(), angles.sin()], dim=1), size, paired=True)
    weight, bias = (_for_heads(p, size, paired=paired) for p in (qkv, qkv_bias))
    fan = weight.shape[2] // 3

    def project(x: Tensor, at: Tensor, columns: slice, turned: int) -> Any:
        layer = (aligned(weight[..., columns]), aligned(bias[..., columns]))
        return _project(x, *layer, at, turns, heads, turned * paired)

    if positions is None:
        q, k, v = project(x, keys, slice(None), turned=2)
    else:
        k, v = project(x, keys, slice(fan, None), turned=1)
        x = aligned(select_rows(x, positions))
        (q,) = project(x, rows, slice(fan), turned=1)
    mixed = attend_packed(q, k, v, rows, len(x), size, of_weights, all_rows=positions is None)

    chunk = tiling.chunk_of(x)
    output = _for_heads(output.mT, size, paired=paired).mT
    mlp = (_padded(up, chunk), _padded(up_bias, chunk), _padded(down.mT, chunk).mT, down_bias)
    out: Tensor = _finish(of_mlp, x, mixed, *map(aligned, (output, output_bias, *mlp)))
    return out


_project: Any = Projection.apply
_finish: Any = _Finish.apply
