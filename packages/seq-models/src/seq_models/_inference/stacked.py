"""Passes of several runs over the same data, queued on the device without a wait between them."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from seq_models._base.data import Integers, Samples
from seq_models._models.base import Pass, RunModel
from seq_models._ops import streams

Kept = TypeVar("Kept")

# The activations of one pass: enough to hide the host's launches, with room for other streams.
_SHARE_OF_MEMORY = 1 / 16
_MOST_FLOATS = 1 << 31
# The logits, and what scoring makes of them.
_COPIES_OF_LOGITS = 6


@torch.no_grad()
def in_passes(
    model: RunModel, samples: Samples, keep: Callable[[Tensor, Tensor, Tensor], Kept]
) -> list[tuple[Integers, Kept]]:
    """Each batch's rows, and what `keep` makes of its logits, positions and targets [R, B, Q, ...].

    Batches hold rows of like length, and shrink when the device runs out of memory.
    """
    some = next(model.parameters())
    runs, device = len(some), some.device
    order = np.argsort(-samples.needed, kind="stable")
    tokens, positions, targets = samples.batch(order, device)
    scoring = _COPIES_OF_LOGITS * positions.shape[1] * model.config.num_classes

    def one_pass(rows: slice, length: int) -> Kept:
        read, at, right = (
            part.expand(runs, *part.shape).contiguous()
            for part in (tokens[rows, :length], positions[rows], targets[rows])
        )
        return keep(model._logits(read, at.clamp(min=0), Pass()), at, right)

    kept: list[tuple[Integers, Kept]] = []
    floats, first = _floats_of_a_pass(device), 0
    while first < len(order):
        length = int(samples.needed[order[first]])
        of_row = runs * (length * model._floats_per_token(length, training=False) + scoring)
        size = min(max(1, floats // of_row), len(order) - first)
        rows = slice(first, first + size)
        try:
            kept.append((order[rows], one_pass(rows, length)))
            first += size
        except torch.OutOfMemoryError:
            if size == 1:
                raise
            floats = size // 2 * of_row
    streams.wait(device)
    return kept


def _floats_of_a_pass(device: torch.device) -> int:
    if device.type != "cuda":
        return _MOST_FLOATS
    memory = torch.cuda.get_device_properties(device).total_memory
    return min(_MOST_FLOATS, int(_SHARE_OF_MEMORY * memory) // 4)
