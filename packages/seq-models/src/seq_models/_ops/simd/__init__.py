"""What the CPU kernels are made of: explicit vectors for numba, and a matrix product on them.

numba keys its cache on the file of a kernel alone. After changing this folder, delete the
`*.nbi` files under `_ops`.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
import torch
from numba.extending import register_jitable
from numpy.typing import NDArray
from torch import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])
Floats = NDArray[np.float32]
Indices = NDArray[np.int64]

# Kernels allocate nothing, so they do without reference counts.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compiled at first use, kept on disk, and run without the GIL."""
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder is writable
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


def part(function: Function) -> Function:
    """A piece of kernels, which Python never calls."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A part that is copied into its caller, so that its loops see the caller's constants."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def is_eager() -> bool:
    """False under torch.compile, torch.func and tracers, which cannot follow a kernel."""
    return (
        not torch.compiler.is_compiling()
        and not torch._C._are_functorch_transforms_active()
        and torch._C._get_tracing_state() is None
    )


def supports(*tensors: Tensor) -> bool:
    """Whether the kernels apply: eager float32 on the CPU."""
    return (
        is_eager()
        and not torch.is_autocast_enabled("cpu")
        and all(tensor.is_cpu and tensor.dtype == torch.float32 for tensor in tensors)
    )


def array(tensor: Tensor) -> NDArray[Any]:
    """The tensor's values in C order, shared where they already are."""
    return tensor.detach().contiguous().numpy()


def empty(*shape: int) -> Floats:
    """An array that starts on a cache line, in huge pages if it is large."""
    count = math.prod(shape)
    room = np.empty(count + 16, np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + count].reshape(shape)


def zeros(*shape: int) -> Floats:
    """`empty`, filled with zeros."""
    values = empty(*shape)
    values.fill(0)
    return values
