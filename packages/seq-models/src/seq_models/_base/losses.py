"""The cross-entropy and the hits of logits [..., classes], against classes or distributions."""

import torch
from torch import Tensor
from torch.nn import functional as F

# Probabilities this near the largest count as tied with it.
_TIE = 1e-5


def score(logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Logits [N, M, classes], and targets [N, M] or [N, M, C] -> losses and hits [N, M].

    Both are 0 at padding. Against a distribution, any of its likeliest classes is a hit.
    """
    by_class = logits.to(torch.promote_types(logits.dtype, torch.float32)).mT
    if targets.ndim == 2:
        losses = F.cross_entropy(by_class, targets, ignore_index=-1, reduction="none")
        return losses, by_class.argmax(dim=1) == targets
    true = F.pad(targets, (0, logits.shape[2] - targets.shape[2])).mT
    losses = -(true * by_class.log_softmax(dim=1).where(true > 0, 0.0)).sum(dim=1)
    chosen = true.gather(1, by_class.argmax(dim=1, keepdim=True))[:, 0]
    return losses, (chosen > 0) & (chosen >= true.amax(dim=1) * (1 - _TIE))


def is_scored(targets: Tensor) -> Tensor:
    """Classes [...] or distributions [..., C] -> [...], false at padding."""
    return targets.sum(dim=-1) > 0 if targets.is_floating_point() else targets >= 0


def total_variation(probabilities: Tensor, targets: Tensor) -> Tensor:
    """[N, M, classes], and targets as for `score` -> [N, M], 0 at padding."""
    if targets.ndim == 2:
        right = probabilities.gather(2, targets.clamp(min=0)[..., None])[..., 0]
        return torch.where(targets >= 0, 1 - right, 0.0)
    return (targets - probabilities[..., : targets.shape[2]]).clamp(min=0).sum(dim=2)
