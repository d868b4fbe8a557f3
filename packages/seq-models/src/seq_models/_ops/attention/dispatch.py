"""The choice of a path, by the tensors' device, type and size."""

from torch import Tensor

from seq_models._ops.attention import cpu, cuda, reference, sdpa
from seq_models._ops.backend import note_backend
from seq_models._ops.dropout import Mask
from seq_models._ops.simd import supports


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    positions: Tensor | None,
    rope_base: float | None,
    mask: Mask | None = None,
) -> Tensor:
    """`reference.attention`, on the fastest path for these tensors. A mask drops weights."""
    if supports(q, k, v):
        return cpu.attention(q, k, v, positions, rope_base, mask)
    if q.is_cuda:
        return cuda.attention(q, k, v, positions, rope_base, mask)
    if mask is not None:
        note_backend("attention", "reference")
        return reference.attention(q, k, v, positions, rope_base, mask)
    return sdpa.attention(q, k, v, positions, rope_base)
