"""The choice of a path, by the tensors' device, type and size."""

from torch import Tensor

from seq_models._ops.recurrence import cpu, cuda, reference
from seq_models._ops.simd import supports

# Fewer steps, as in decoding, do not repay the CPU kernel's packing of the weights.
_LEAST_STEPS = 4


def recurrence(
    inputs: Tensor, tokens: Tensor | None, weight: Tensor, hidden: Tensor, cell: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """`reference.recurrence`, on the fastest path for these tensors."""
    steps = (inputs if tokens is None else tokens).shape[2]
    if supports(inputs, weight, hidden) and steps >= _LEAST_STEPS:
        return cpu.recurrence(inputs, tokens, weight, hidden, cell)
    if inputs.is_cuda:
        return cuda.recurrence(inputs, tokens, weight, hidden, cell)
    return reference.recurrence(inputs, tokens, weight, hidden, cell)
