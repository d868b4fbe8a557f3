"""Dropout by hashing: a draw depends on its sample's key and its place, and on nothing else.

So a run's masks are the same in any group, under any padding and for scored rows as for all
rows, and a replayed CUDA graph needs no generator.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

_BITS = 31
_MASK = (1 << _BITS) - 1
_MULTIPLIER = 0x45D9F3B


def _mix(x: Tensor) -> Tensor:
    """A multiply and xor-shift hash of 31-bit integers. No int64 product overflows."""
    for _ in range(2):
        x = ((x >> 15) ^ x) * _MULTIPLIER & _MASK
    return (x >> 15) ^ x


@dataclass(frozen=True)
class Dropout:
    """The dropout of one forward pass."""

    rate: float
    keys: Tensor  # [R, B] int64, one for each sample

    def site(self, index: int) -> "Dropout":
        """Independent draws, for another place in the model."""
        return Dropout(self.rate, _mix((self.keys + index) & _MASK))

    def __call__(self, x: Tensor, positions: Tensor | None) -> Tensor:
        """Drop cells of x [R, B, Q, C], whose rows stand at positions [R, B, Q] (None: all)."""
        rows = torch.arange(x.shape[2], device=x.device) if positions is None else positions
        keys = self.keys[..., None]
        of_row = _mix(keys ^ _mix(2 * rows)).int()
        of_column = _mix(keys ^ _mix(2 * torch.arange(x.shape[3], device=x.device) + 1)).int()
        # One wrapping product of two hashes is all that is done for every cell.
        draws = (2 * of_row[..., None] + 1) * (2 * of_column[..., None, :] + 1)
        dropped = draws < int(self.rate * 2**32) - 2**31
        return x.masked_fill(dropped, 0.0) / (1 - self.rate)
