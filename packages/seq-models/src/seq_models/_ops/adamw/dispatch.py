"""The choice of a path, by the tensors' device, type and size."""

import torch
from torch import Tensor

from seq_models._ops.adamw import cpu, cuda, reference
from seq_models._ops.adamw.reference import AdamWSettings, AdamWState


def adamw(state: AdamWState, gradients: Tensor, settings: AdamWSettings) -> None:
    """`reference.adamw`, on the fastest path for these tensors."""
    fast = cuda if gradients.is_cuda else cpu
    (reference if gradients.dtype == torch.float64 else fast).adamw(state, gradients, settings)
