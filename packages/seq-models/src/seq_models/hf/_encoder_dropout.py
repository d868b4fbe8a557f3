"""An encoder's dropout: drawn from a generator, or hashed from a key for each word."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from seq_models._ops.dropout import Dropout

Drop = Callable[[int, Tensor], Tensor]
"""Dropout on x [N, C] or [N, T, C] at a numbered site, or on x [N, H, T, C] at H sites from it."""


def no_dropout(site: int, x: Tensor) -> Tensor:
    return x


def drawn(rate: float, generator: torch.Generator) -> Drop:
    """The cheaper kind on a CPU. Its masks change with the shape of the batch."""

    def drop(site: int, x: Tensor) -> Tensor:
        return x * torch.rand(x.shape, generator=generator).ge_(rate).div_(1 - rate)

    return drop


def hashed(rate: float, keys: Tensor, sites: int, length: int, width: int) -> Drop:
    """A word's masks depend on its key [N] alone, and a replayed graph needs no generator."""
    places = torch.arange(length, device=keys.device)
    # Of all sites at once, because hashing takes many small operators.
    masks = Dropout(rate, keys % 2**31).mask(range(sites), places, max(length, width))

    def drop(site: int, x: Tensor) -> Tensor:
        cells = x.reshape(len(x), *[1] * (4 - x.ndim), *x.shape[1:])
        own = slice(site, site + cells.shape[1])
        of_row = masks.of_row[:, own, : cells.shape[2]]
        of_column = masks.of_column[:, own, : cells.shape[3]]
        return replace(masks, of_row=of_row, of_column=of_column)(cells).view(x.shape)

    return drop
