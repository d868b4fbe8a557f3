"""Inputs on which to compare a path with the reference."""

import torch
from torch import Tensor

from seq_models._ops.parity import normal


def sample(
    shape: tuple[int, int, int, int], writes: int, size: int, *, gated: bool, dtype: torch.dtype
) -> tuple[Tensor, Tensor, Tensor | None, Tensor]:
    """For shape (R, B, T, H). Many strengths are exactly 0 or 2, and decays -1, 0 or 1."""
    runs, batch, _, heads = shape
    qkv = normal(1, *shape, 1 + 2 * writes, size).to(dtype)
    strength = (1 + normal(2, *shape, writes)).clamp(0, 2)
    # An empty state is written to at once: the norm of a zero read would drown all other gradients.
    decay = (3 * normal(3, *shape)).clamp(-1, 1) * (strength[..., 0] < 2)
    return qkv, strength, decay if gated else None, normal(5, runs, batch, heads, size, size)
