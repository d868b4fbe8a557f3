# mypy: allow-untyped-decorators
"""What all Triton kernels here share: the tile product, and operands that start aligned."""

import torch
import triton
import triton.language as tl
from torch import Tensor


def aligned(x: Tensor) -> Tensor:
    """x, contiguous. A view into a flat parameter buffer may be that and still not be aligned."""
    return x.clone(memory_format=torch.contiguous_format) if x.storage_offset() else x.contiguous()


@triton.jit
def product(a: tl.tensor, b: tl.tensor, total: tl.tensor) -> tl.tensor:
    """total + a @ b in float32; total may be None.

    Plain TF32 keeps 10 bits of a float32 operand. Three TF32 products keep nearly all of them and
    still run on the tensor cores. The setting does not affect bf16 operands.
    """
    return tl.dot(a, b, total, input_precision="tf32x3")
