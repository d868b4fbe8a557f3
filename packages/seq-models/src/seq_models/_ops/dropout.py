"""Dropout by hashing: a draw depends on its sample's key and its place, and on nothing else.

So a run's masks are the same in any group, under any padding and for scored rows as for all
rows, and a replayed CUDA graph needs no generator.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

_LOW_BITS = (1 << 31) - 1
_MULTIPLIER = 0x45D9F3B


def _mix(x: Tensor) -> Tensor:
    """A multiply and xor-shift hash of 31-bit integers. No int64 product overflows."""
    for _ in range(2):
        x = ((x >> 15) ^ x) * _MULTIPLIER & _LOW_BITS
    return (x >> 15) ^ x


@dataclass(frozen=True)
class Mask:
    """Drops a cell if the wrapping product of its row's and its column's hashes is low."""

    of_row: Tensor  # [..., Q] odd int32
    of_column: Tensor  # [..., C] odd int32
    threshold: int
    gain: float

    def __call__(self, x: Tensor) -> Tensor:
        """Apply it to x [..., Q, C]."""
        draws = self.of_row[..., None] * self.of_column[..., None, :]
        return x.masked_fill(draws < self.threshold, 0.0) * self.gain


@dataclass(frozen=True)
class Dropout:
    """The dropout of one forward pass."""

    rate: float
    keys: Tensor  # [R, B] int64, one for each sample

    def mask(self, sites: range, rows: Tensor, columns: int) -> Mask:
        """Independent masks [R, B, sites, Q, columns] for rows at positions [Q] or [R, B, Q]."""
        device = self.keys.device
        site = torch.arange(sites.start, sites.stop, device=device)
        keys = _mix((_mix(self.keys)[..., None] + site) & _LOW_BITS)[..., None]
        of_row = _mix(keys ^ _mix(2 * rows[..., None, :]))
        of_column = _mix(keys ^ _mix(2 * torch.arange(columns, device=device) + 1))
        threshold = int(self.rate * 2**32) - 2**31
        return Mask(2 * of_row.int() + 1, 2 * of_column.int() + 1, threshold, 1 / (1 - self.rate))
