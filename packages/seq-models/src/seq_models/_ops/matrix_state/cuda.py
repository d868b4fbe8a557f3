"""The matrix-state recurrence on a GPU: the chunked form, or the Triton kernels if opted in."""

from typing import Any

from torch import Tensor

from seq_models._ops.matrix_state import chunked, reference
from seq_models._ops.matrix_state.samples import sample
from seq_models._ops.opt_in import opted_in
from seq_models._ops.parity import Operator, disagreement
from seq_models._ops.selection import KERNEL_DTYPES, Selector, Variant

LARGEST_HEAD = 64


def _triton(*arguments: Any) -> tuple[Tensor, Tensor]:
    from seq_models._ops.matrix_state import fused

    return fused.matrix_state(*arguments)


def backends(variant: Variant) -> dict[str, Operator]:
    """Those that can run this variant."""
    found: dict[str, Operator] = {}
    if opted_in("delta-rule") and variant.dtype in KERNEL_DTYPES and variant.size <= LARGEST_HEAD:
        found["triton"] = _triton
    return found | {"chunked": chunked.matrix_state}


def error(backend: Operator, variant: Variant, batch: int = 3, length: int = 35) -> float:
    """The backend's relative error as Mamba-2, as DeltaNet and as a gated DeltaProduct."""
    errors = []
    for writes, gated, erase in ((1, True, False), (1, False, True), (3, True, True)):
        inputs = sample(
            (1, batch, length, 2), writes, variant.size, gated=gated, dtype=variant.dtype
        )
        errors.append(
            disagreement(backend, reference.matrix_state, [*inputs, erase], variant.device)
        )
    return max(errors)


_selector = Selector("matrix_state", chunked.matrix_state, error)


def matrix_state(
    qkv: Tensor, strength: Tensor, decay: Tensor | None, state: Tensor, erase: bool
) -> tuple[Tensor, Tensor]:
    """See `reference.matrix_state`."""
    variant = Variant(qkv.device, qkv.dtype, qkv.shape[-1])
    out, last = _selector.run(backends(variant), variant, qkv, strength, decay, state, erase)
    return out, last
