"""Attention on the CPU, for all rows or the scored rows, with dropout if asked."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from seq_models._ops.attention import cpu_kernels
from seq_models._ops.attention.reference import rope_angles
from seq_models._ops.backend import note_backend
from seq_models._ops.dropout import Mask
from seq_models._ops.simd import Floats, Indices, array, empty, zeros
from seq_models._ops.simd.vectors import LANES
from seq_models._ops.threads import spread


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    positions: Tensor | None,
    rope_base: float | None,
    mask: Mask | None = None,
) -> Tensor:
    """See `reference.attention`. The mask is over the weights [R, B, H, Q, T]."""
    note_backend("attention", "numba")
    (runs, batch, count), length = q.shape[:3], k.shape[2]
    if positions is None:
        positions = torch.arange(length).expand(runs, batch, -1)
    # The kernels take whole vectors of rows, so the last row is repeated.
    padded = torch.arange(count + -count % LANES).clamp(max=count - 1)
    hashes = (empty(0, 0, 0), np.empty((0, 0, 0), np.int32), 0, 1.0)
    if mask is not None:
        of_row, of_column = mask.of_row[..., padded].flatten(0, 1), mask.of_column.flatten(0, 1)
        hashes = (array(of_row).view(np.float32), array(of_column), mask.threshold, mask.gain)
    rows = array(positions.flatten(0, 1)[:, padded])
    turns = empty(0, 0) if rope_base is None else array(rope_turns(length, q.shape[-1], rope_base))
    mixed: Tensor = _apply(q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1), (rows, turns), hashes)
    return mixed.view(q.shape)


def rope_turns(length: int, size: int, base: float) -> Tensor:
    """[T, D]: for each position its D / 2 cosines, then its sines."""
    return _turns(1 << (length - 1).bit_length(), size, base)[:length]


@functools.lru_cache(maxsize=16)
def _turns(length: int, size: int, base: float) -> Tensor:
    with torch.inference_mode(False):  # the table outlives the caller's mode
        angles = rope_angles(torch.arange(length), size, base)
        return torch.cat([angles.cos(), angles.sin()], dim=1)


def _cut(sequences: slice, *arrays: Any) -> Any:
    return tuple(x[sequences] for x in arrays)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        places: tuple[Indices, Floats],
        hashes: cpu_kernels.Hashes,
    ) -> Tensor:
        batch, length, heads, size = k.shape
        pitch = size + -size % LANES
        out, log_sums = torch.empty(q.shape, dtype=q.dtype), zeros(batch, heads, places[0].shape[1])
        (rows, turns), operands, mixed = places, (array(q), array(k), array(v)), array(out)

        def go(own: slice) -> None:
            scratch = (
                *empty(2, length, pitch),
                empty(length, LANES),
                empty(LANES, pitch),
                empty(size + 1, LANES),
                zeros(1, LANES),
            )
            inputs: Any = (*_cut(own, *operands, rows), turns)
            masks: Any = (*_cut(own, *hashes[:2]), *hashes[2:])
            cpu_kernels.forward(inputs, masks, mixed[own], log_sums[own], scratch)

        spread(go, batch, q[0].numel() * length)
        ctx.save_for_backward(q, k, v, out)
        ctx.others = places, hashes, log_sums
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v, out = ctx.saved_tensors
        (rows, turns), hashes, log_sums = ctx.others
        batch, length, _, size = k.shape
        pitch = size + -size % LANES
        d_q, d_k, d_v = (x.new_empty(x.shape) for x in (q, k, v))
        operands, saved = (array(q), array(k), array(v)), (array(out), log_sums, array(d_out))
        gradients = (array(d_q), array(d_k), array(d_v))

        def go_back(own: slice) -> None:
            scratch = (
                *empty(4, length, pitch),
                *empty(2, cpu_kernels.KEY_BLOCK, LANES),
                *zeros(2, LANES, pitch),
                *empty(3, size + 1, LANES),
                zeros(1, LANES),
            )
            inputs: Any = (*_cut(own, *operands, rows), turns)
            masks: Any = (*_cut(own, *hashes[:2]), *hashes[2:])
            cpu_kernels.backward(inputs, masks, _cut(own, *saved), _cut(own, *gradients), scratch)

        spread(go_back, batch, 3 * q[0].numel() * length)
        return d_q, d_k, d_v, None, None


_apply: Any = _Attention.apply
