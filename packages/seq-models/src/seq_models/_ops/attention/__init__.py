"""Causal attention with RoPE, for all rows or the scored rows only."""

from torch import Tensor

from seq_models._ops.attention import cuda, sdpa


def attention(
    q: Tensor, k: Tensor, v: Tensor, positions: Tensor | None, rope_base: float | None
) -> Tensor:
    """`reference.attention`, on the fastest path for these tensors."""
    if q.is_cuda:
        return cuda.attention(q, k, v, positions, rope_base)
    return sdpa.attention(q, k, v, positions, rope_base)
