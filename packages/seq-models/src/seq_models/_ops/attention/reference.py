"""Causal attention with RoPE, written plainly. Time and memory O(Q T) for each head."""

import torch
from torch import Tensor

from seq_models._ops.dropout import Mask


def rope_angles(positions: Tensor, size: int, base: float) -> Tensor:
    """Angles [..., size / 2] in float32: pair i turns by position * base ** (-2 i / size)."""
    exponents = torch.arange(0, size, 2, device=positions.device, dtype=torch.float32) / size
    return positions[..., None].float() * base**-exponents


def rotate(x: Tensor, positions: Tensor, base: float | None) -> Tensor:
    """Turn each pair (i, i + D / 2) of x [..., T, H, D] by the angle of its position [..., T]."""
    if base is None:
        return x
    angles = rope_angles(positions, x.shape[-1], base)[..., None, :]
    cos, sin = angles.cos(), angles.sin()
    low, high = x.chunk(2, dim=-1)
    return torch.cat([low * cos - high * sin, low * sin + high * cos], dim=-1).to(x.dtype)


def attention_weights(
    q: Tensor, k: Tensor, positions: Tensor | None, rope_base: float | None
) -> Tensor:
    """The weights [R, B, H, Q, T] with which `attention` mixes the values."""
    keys = torch.arange(k.shape[2], device=k.device)
    rows = keys if positions is None else positions
    q, k = rotate(q, rows, rope_base), rotate(k, keys, rope_base)
    scores = torch.einsum("rbqhd,rbthd->rbhqt", q * q.shape[-1] ** -0.5, k)
    return scores.masked_fill(keys > rows[..., None, :, None], -torch.inf).softmax(dim=-1)


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    positions: Tensor | None,
    rope_base: float | None,
    mask: Mask | None = None,
) -> Tensor:
    """Let each query row attend to the keys up to its own position.

    Args:
        q: [R, B, Q, H, D], not yet rotated. Like k and v, it may have any strides.
        k: [R, B, T, H, D], not yet rotated.
        v: [R, B, T, H, D].
        positions: [R, B, Q] int64 in [0, T), in any order and with repeats. None means all rows.
        rope_base: the base of the rotary code, or None for no rotation.
        mask: dropout on the weights [R, B, H, Q, T].

    Returns:
        [R, B, Q, H, D].
    """
    weights = attention_weights(q, k, positions, rope_base)
    if mask is not None:
        weights = mask(weights)
    return torch.einsum("rbhqt,rbthd->rbqhd", weights.to(v.dtype), v)
