"""Forward passes that answer many prefixes each: a prefix of another needs no pass of its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..batching import Padding, batches_by_length
from .base import Scored, Tokens

if TYPE_CHECKING:
    import torch
    from torch import Tensor

_PAD_TOKENS_WORTH_A_CALL = 256


def shared_passes(
    forward: Callable[[Tensor, int], Tensor],
    opening: Tokens,
    prefixes: Sequence[Tokens],
    device: torch.device,
    max_tokens: int,
) -> Scored:
    """`forward(tokens, n)` takes [B, T] to the logits of at least the last n positions.

    The model is causal, so padding on the right changes nothing that is read.
    """
    import torch

    carried: dict[Tokens, list[int]] = defaultdict(list)
    carrier = None
    # In this order a prefix comes after a word that extends it, if there is one.
    for place in sorted(range(len(prefixes)), key=prefixes.__getitem__, reverse=True):
        prefix = prefixes[place]
        if carrier is None or carrier[: len(prefix)] != prefix:
            carrier = prefix
        carried[carrier].append(place)
    wanted = list(carried.values())
    padding = Padding(opening[-1], _PAD_TOKENS_WORTH_A_CALL)
    for batch in batches_by_length([opening + word for word in carried], max_tokens, padding):
        groups = [wanted[index] for index in batch.index.tolist()]
        places = [place for group in groups for place in group]
        rows = np.repeat(np.arange(len(groups)), list(map(len, groups)))
        from_end = [len(opening) + len(prefixes[p]) - 1 - batch.tokens.shape[1] for p in places]
        logits = forward(torch.from_numpy(batch.tokens).to(device), -min(from_end))
        yield places, logits[rows.tolist(), from_end]
