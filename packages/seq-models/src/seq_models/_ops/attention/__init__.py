"""Causal attention with RoPE, for all rows or the scored rows only."""

import torch
from torch import Tensor

from seq_models._ops.attention import cpu, reference, sdpa
from seq_models._ops.backend import note_backend
from seq_models._ops.dropout import Dropout, Mask
from seq_models._ops.parity import Operator, disagreement, normal
from seq_models._ops.selection import KERNEL_DTYPES, Selector, Variant, lazily, working_dtype
from seq_models._ops.simd import supports

LARGEST_HEAD = 32


def backends(variant: Variant) -> dict[str, Operator]:
    """Those that can run this variant. PyTorch's dropout would not follow a run's own seed."""
    found: dict[str, Operator] = {}
    if variant.dtype in KERNEL_DTYPES and variant.size <= LARGEST_HEAD:
        found["triton"] = lazily("attention.fused", "attention")
    return found if variant.dropout else found | {"sdpa": sdpa.attention}


def error(backend: Operator, variant: Variant, length: int = 139, queries: int = 70) -> float:
    """The backend's relative error on all rows and on scored rows. The sizes leave ragged tiles."""
    q, k, v = normal(7, 2, 2, length, 3, 2, variant.size).to(variant.dtype).unbind(3)
    scored = normal(8, 2, 2, queries).mul(1e4).long() % length
    scored[0] = scored[0].sort().values
    every = torch.arange(length, device="cpu")
    dropout = Dropout(0.25, normal(9, 2, 2).mul(1e4).long().abs())
    base = None if variant.size % 2 else 1e4

    def of(q: Tensor, positions: Tensor | None) -> float:
        rows = every if positions is None else positions
        mask = [dropout.mask(range(2), rows, length)] if variant.dropout else []
        arguments = (q, k, v, positions, base, *mask)
        return disagreement(backend, reference.attention, arguments, variant.device)

    return max(of(q, None), of(q[:, :, :queries], scored))


_selector = Selector("attention", reference.attention, error)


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
    if not q.is_cuda:
        if mask is None:
            return sdpa.attention(q, k, v, positions, rope_base)
        note_backend("attention", "reference")
        return reference.attention(q, k, v, positions, rope_base, mask)
    variant = Variant(v.device, working_dtype(v), size=v.shape[-1], dropout=mask is not None)
    q, k, v = (x.to(variant.dtype) for x in (q, k, v))
    masks = [] if mask is None else [mask]
    mixed: Tensor = _selector.run(backends(variant), variant, q, k, v, positions, rope_base, *masks)
    return mixed
