"""Attention on a GPU: the Triton kernels or PyTorch's own, whichever is faster for the shape."""

from torch import Tensor

from seq_models._ops.attention import reference, sdpa
from seq_models._ops.parity import Operator, disagreement, normal
from seq_models._ops.selection import KERNEL_DTYPES, Selector, Variant, working_dtype

_LARGEST_HEAD = 32


def _triton(
    q: Tensor, k: Tensor, v: Tensor, positions: Tensor | None, rope_base: float | None
) -> Tensor:
    from seq_models._ops.attention import fused

    return fused.attention(q, k, v, positions, rope_base)


def backends(variant: Variant) -> dict[str, Operator]:
    """Those that can run this variant."""
    if variant.dtype in KERNEL_DTYPES and variant.size <= _LARGEST_HEAD:
        return {"triton": _triton, "sdpa": sdpa.attention}
    return {"sdpa": sdpa.attention}


def error(backend: Operator, variant: Variant, length: int = 139, queries: int = 70) -> float:
    """The backend's relative error on all rows and on scored rows. The sizes leave ragged tiles."""
    q, k, v = normal(7, 2, 2, length, 3, 2, variant.size).to(variant.dtype).unbind(3)
    positions = normal(8, 2, 2, queries).mul(1e4).long() % length
    positions[0] = positions[0].sort().values
    base = None if variant.size % 2 else 1e4
    cases = [(q, k, v, None, base), (q[:, :, :queries], k, v, positions, base)]
    return max(disagreement(backend, reference.attention, case, variant.device) for case in cases)


_selector = Selector("attention", reference.attention, error)


def attention(
    q: Tensor, k: Tensor, v: Tensor, positions: Tensor | None, rope_base: float | None
) -> Tensor:
    """See `reference.attention`."""
    variant = Variant(v.device, working_dtype(v), size=v.shape[-1])
    q, k, v = (x.to(variant.dtype) for x in (q, k, v))
    mixed: Tensor = _selector.run(backends(variant), variant, q, k, v, positions, rope_base)
    return mixed
