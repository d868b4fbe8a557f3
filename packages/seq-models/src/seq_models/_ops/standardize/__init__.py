"""Layer normalisation without its gain and shift."""

from torch import Tensor
from torch.nn import functional as F

from seq_models._ops.parity import Operator, disagreement, normal
from seq_models._ops.selection import KERNEL_DTYPES, Selector, Variant, lazily

EPSILON = 1e-5
WIDTHS = (32, 64, 128, 256)  # of the Triton kernels


def reference(x: Tensor) -> Tensor:
    """Give each row of x [..., C] mean 0 and variance 1."""
    return F.layer_norm(x, x.shape[-1:], eps=EPSILON)


def backends(variant: Variant) -> dict[str, Operator]:
    """Those that can run this variant."""
    return (
        {"triton": lazily("standardize.fused", "standardize")}
        if variant.dtype in KERNEL_DTYPES and variant.size in WIDTHS
        else {}
    )


def error(backend: Operator, variant: Variant, rows: int = 37) -> float:
    """The backend's relative error on rows of many means and spreads."""
    x = (normal(7, 2, rows, variant.size) + normal(8, 2, rows, 1)) * (2 * normal(9, rows, 1)).exp()
    return disagreement(backend, reference, [x.to(variant.dtype)], variant.device)


_selector = Selector("standardize", reference, error)


def standardize(x: Tensor) -> Tensor:
    """`reference`, on the fastest path. A GPU keeps the dtype of x, under autocast too."""
    if not x.is_cuda:
        return reference(x)
    variant = Variant(x.device, x.dtype, size=x.shape[-1])
    out: Tensor = _selector.run(backends(variant), variant, x)
    return out
