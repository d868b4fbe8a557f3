"""The choice of a path, by the tensors' device, type and size."""

from torch import Tensor

from seq_models._ops.standardize import cuda, reference


def standardize(x: Tensor) -> Tensor:
    """`reference.standardize`, on the fastest path for this tensor."""
    return cuda.standardize(x) if x.is_cuda else reference.standardize(x)
