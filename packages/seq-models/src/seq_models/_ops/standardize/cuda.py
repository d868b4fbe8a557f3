"""Normalisation on a GPU: the Triton kernels for narrow rows, once they have passed their check."""

from torch import Tensor

from seq_models._ops.parity import Operator, disagreement, normal
from seq_models._ops.selection import KERNEL_DTYPES, Selector, Variant
from seq_models._ops.standardize import reference

WIDTHS = (32, 64, 128, 256)


def _triton(x: Tensor) -> Tensor:
    from seq_models._ops.standardize import fused

    return fused.standardize(x)


def backends(variant: Variant) -> dict[str, Operator]:
    """Those that can run this variant."""
    return {"triton": _triton} if variant.dtype in KERNEL_DTYPES and variant.size in WIDTHS else {}


def error(backend: Operator, variant: Variant, rows: int = 37) -> float:
    """The backend's relative error on rows of many means and spreads."""
    x = (normal(7, 2, rows, variant.size) + normal(8, 2, rows, 1)) * (2 * normal(9, rows, 1)).exp()
    return disagreement(backend, reference.standardize, [x.to(variant.dtype)], variant.device)


_selector = Selector("standardize", reference.standardize, error)


def standardize(x: Tensor) -> Tensor:
    """See `reference.standardize`. Under autocast too, the result has the dtype of x."""
    variant = Variant(x.device, x.dtype, size=x.shape[-1])
    out: Tensor = _selector.run(backends(variant), variant, x)
    return out
