"""Running free: the class predicted at position p becomes the token at p + 1."""

import torch
from torch import Tensor, nn

from seq_models._inference.stacked import is_all_ours
from seq_models._models.base import RunModel
from seq_models._models.cache import Cache
from seq_models._models.modules import logits_at

# The most tokens that a built-in model reads at once, which bounds its activations.
PIECE = 1024


def run_free(model: nn.Module, tokens: Tensor, positions: Tensor) -> Tensor:
    """The logits [B, Q, classes] at positions [B, Q] when the model reads its own predictions."""
    if is_all_ours(model):
        return _decode(model, tokens, positions)
    return _iterate(model, tokens, positions)


def _decode(model: RunModel, tokens: Tensor, positions: Tensor) -> Tensor:
    """Read each token once, stopping wherever some row has a prediction to make."""
    batch, length = tokens.shape
    # Rows are shifted against one another, so a spare column takes the -1 positions.
    scored = torch.zeros(batch, length + 1, dtype=torch.bool, device=tokens.device)
    scored.scatter_(1, positions % (length + 1), True)
    wanted = scored[:, :length].any(dim=0)
    wanted[PIECE - 1 :: PIECE] = True
    tokens = torch.cat([tokens, tokens[:, :1]], dim=1)
    logits = torch.zeros(batch, length, model.config.num_classes, device=tokens.device)
    cache = Cache()
    for stop in wanted.nonzero()[:, 0].tolist():
        piece = tokens[:, cache.length : stop + 1]
        last = torch.full((batch, 1), piece.shape[1] - 1, device=tokens.device)
        logits[:, stop] = model(piece, last, cache=cache)[:, 0]
        fed = logits[:, stop].argmax(dim=-1)
        tokens[:, stop + 1] = torch.where(scored[:, stop], fed, tokens[:, stop + 1])
    return logits.take_along_dim(positions.clamp(min=0)[..., None], dim=1)


def _iterate(model: nn.Module, tokens: Tensor, positions: Tensor) -> Tensor:
    """Feed all predictions back until none changes.

    For a causal model each pass settles at least one more position, so this takes at most Q
    passes, and few when mistakes do not spread.
    """
    batch, length = tokens.shape
    fed_at = torch.where(positions < 0, length, positions + 1)
    tokens = torch.cat([tokens, tokens[:, :1]], dim=1)
    logits = logits_at(model, tokens[:, :length].contiguous(), positions)
    rows = torch.arange(batch, device=tokens.device)
    for _ in range(positions.shape[1]):
        fed = tokens[rows].scatter(1, fed_at[rows], logits[rows].argmax(dim=-1))
        changed = (fed != tokens[rows])[:, :length].any(dim=1)
        tokens[rows] = fed
        rows = rows[changed]
        if not len(rows):
            break
        logits[rows] = logits_at(model, tokens[rows, :length].contiguous(), positions[rows])
    return logits
