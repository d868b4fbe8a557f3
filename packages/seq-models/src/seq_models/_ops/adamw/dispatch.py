"""The choice of a path, by the tensors' device, type and size."""

from torch import Tensor

from seq_models._ops.adamw import cpu, cuda
from seq_models._ops.adamw.reference import AdamWSettings, AdamWState


def adamw(state: AdamWState, gradients: Tensor, settings: AdamWSettings) -> None:
    """`reference.adamw`, on the fastest path for these tensors."""
    (cuda if gradients.is_cuda else cpu).adamw(state, gradients, settings)
