"""Gradient clipping and AdamW for each run of a flat buffer. Time O(R P), no host sync."""

from typing import NamedTuple

import torch
from torch import Tensor

BETA1 = 0.9
BETA2 = 0.999
EPSILON = 1e-8
CLIP_EPSILON = 1e-6


class AdamWState(NamedTuple):
    """What a step changes, in place. All are contiguous."""

    parameters: Tensor  # [R, P] float32
    mean: Tensor  # [R, P] float32
    square: Tensor  # [R, P] float32
    steps: Tensor  # [R] int64: the updates made so far
    active: Tensor  # [R] bool


class AdamWSettings(NamedTuple):
    """Each [R] float32, on the device, so that a replayed graph reads them afresh."""

    learning_rate: Tensor
    weight_decay: Tensor
    clip_norm: Tensor  # inf for no clipping


def adamw(state: AdamWState, gradients: Tensor, settings: AdamWSettings) -> None:
    """Update every active run from its row of gradients [R, P], which is left as it is.

    A run whose gradient norm is not finite becomes inactive first. Nothing of an inactive run
    changes, its step count included.
    """
    norm = torch.linalg.vector_norm(gradients, dim=1)
    state.active.logical_and_(norm.isfinite())
    state.steps.add_(state.active)
    rate, steps = settings.learning_rate[:, None], state.steps[:, None].double()
    clipped = gradients * (settings.clip_norm / (norm + CLIP_EPSILON)).clamp(max=1.0)[:, None]
    mean = BETA1 * state.mean + (1 - BETA1) * clipped
    square = BETA2 * state.square + (1 - BETA2) * clipped * clipped
    spread = (square / (1 - BETA2**steps).float()).sqrt() + EPSILON
    decayed = state.parameters * (1 - rate * settings.weight_decay[:, None])
    parameters = decayed - rate / (1 - BETA1**steps).float() * mean / spread
    for old, new in ((state.parameters, parameters), (state.mean, mean), (state.square, square)):
        old.copy_(torch.where(state.active[:, None], new, old))
