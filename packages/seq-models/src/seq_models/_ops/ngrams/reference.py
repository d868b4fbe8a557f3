"""N-gram means through a mask of the matching positions. Time O(Q T C) for each order."""

import torch
from torch import Tensor
from torch.nn import functional as F


def ngram_means(
    x: Tensor, tokens: Tensor, orders: int, positions: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The mean of the rows that followed each earlier occurrence of the last n tokens.

    Args:
        x: [R, B, T, C].
        tokens: [R, B, T].
        orders: n runs from 1 to this.
        positions: [R, B, Q], where the last n tokens end. None means everywhere.

    Returns:
        The means [R, B, Q, N, C], zero where there is no occurrence, and the numbers of
        occurrences [R, B, Q, N].
    """
    length = tokens.shape[2]
    columns = torch.arange(length, device=tokens.device)
    ends = columns.expand_as(tokens) if positions is None else positions
    matches, masks = columns <= ends[..., None], []
    for n in range(1, orders + 1):
        back = F.pad(tokens, (n, 0), value=-1)  # back[j] is the token n before j
        own = back.gather(2, ends + 1)[..., None]
        matches = matches & (columns >= n) & (back[:, :, None, :length] == own)
        masks.append(matches)
    mask = torch.stack(masks, dim=3)
    counts = mask.sum(4)
    weights = (mask / counts.clamp(min=1)[..., None].to(x.dtype)).flatten(2, 3)
    return torch.unflatten(weights @ x, 2, (-1, orders)), counts
