"""Layer normalisation without its gain and shift, through PyTorch's own kernel."""

from torch import Tensor
from torch.nn import functional as F

EPSILON = 1e-5


def standardize(x: Tensor) -> Tensor:
    """Give each row of x [..., C] mean 0 and variance 1."""
    return F.layer_norm(x, x.shape[-1:], eps=EPSILON)
