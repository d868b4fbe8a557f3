"""The recurrence of Mamba-2, DeltaNet and DeltaProduct, whose state is a matrix for each head.

N is the number of writes that a token makes: DeltaProduct's Householder factors, else 1.
"""

import torch
from torch import Tensor

from seq_models._ops.matrix_state import chunked, cpu, reference
from seq_models._ops.parity import Operator, disagreement, normal
from seq_models._ops.selection import KERNEL_DTYPES, Selector, Variant, lazily, opted_in
from seq_models._ops.simd import is_eager

LARGEST_HEAD = 64


def sample(
    shape: tuple[int, int, int, int], writes: int, size: int, *, gated: bool, dtype: torch.dtype
) -> tuple[Tensor, Tensor, Tensor | None, Tensor]:
    """Inputs of shape (R, B, T, H). Many strengths are exactly 0 or 2, and decays -1, 0 or 1."""
    runs, batch, _, heads = shape
    qkv = normal(1, *shape, 1 + 2 * writes, size)
    qkv[..., : 1 + writes, :] *= size**-0.5  # queries and keys of about length 1
    qkv = qkv.to(dtype)
    strength = (1 + normal(2, *shape, writes)).clamp(0, 2)
    # An empty state is written to at once: the norm of a zero read would drown all other gradients.
    decay = (3 * normal(3, *shape)).clamp(-1, 1) * (strength[..., 0] < 2)
    return qkv, strength, decay if gated else None, normal(5, runs, batch, heads, size, size)


def backends(variant: Variant) -> dict[str, Operator]:
    """Those that can run this variant."""
    found: dict[str, Operator] = {}
    if opted_in("delta-rule") and variant.dtype in KERNEL_DTYPES and variant.size <= LARGEST_HEAD:
        found["triton"] = lazily("matrix_state.fused", "matrix_state")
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
    """`reference.matrix_state`, on the fastest path for these tensors."""
    if qkv.is_cpu and qkv.dtype in KERNEL_DTYPES and is_eager():
        return cpu.matrix_state(qkv, strength, decay, state, erase)
    if qkv.shape[2] == 1:  # as in decoding
        return reference.matrix_state(qkv, strength, decay, state, erase)
    if not qkv.is_cuda:
        return chunked.matrix_state(qkv, strength, decay, state, erase)
    variant = Variant(qkv.device, qkv.dtype, qkv.shape[-1])
    out, last = _selector.run(backends(variant), variant, qkv, strength, decay, state, erase)
    return out, last
