"""Clipping and AdamW in three Triton launches, whatever the number of runs."""

from torch import Tensor

from seq_models._ops.adamw import kernels
from seq_models._ops.adamw.reference import AdamWSettings, AdamWState

_BLOCK = 1024


def adamw(state: AdamWState, gradients: Tensor, settings: AdamWSettings) -> None:
    """See `reference.adamw`."""
    runs, size = gradients.shape
    chunks = -(-size // _BLOCK)
    gradients = gradients.contiguous()
    sums, factors = gradients.new_empty(runs, chunks), gradients.new_empty(runs, 4)
    per_run = [values.contiguous() for values in settings]
    kernels.sum_squares[(runs * chunks,)](gradients, sums, size, _BLOCK)
    kernels.prepare[(runs,)](sums, state.steps, state.active, *per_run, factors, chunks, _BLOCK)
    kernels.update[(runs * chunks,)](
        state.parameters, state.mean, state.square, gradients, state.active, factors, size, _BLOCK
    )
