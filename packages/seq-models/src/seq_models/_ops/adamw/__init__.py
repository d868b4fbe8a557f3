"""Gradient clipping and AdamW, each run with its own settings."""

from torch import Tensor

from seq_models._ops.adamw import reference
from seq_models._ops.adamw.reference import AdamWSettings, AdamWState


def adamw(state: AdamWState, gradients: Tensor, settings: AdamWSettings) -> None:
    """`reference.adamw`, on the fastest path for these tensors."""
    reference.adamw(state, gradients, settings)
