# mypy: allow-untyped-decorators
"""The tile product that every Triton kernel here uses."""

import triton
import triton.language as tl


@triton.jit
def product(a: tl.tensor, b: tl.tensor, total: tl.tensor) -> tl.tensor:
    """total + a @ b in float32; total may be None.

    Plain TF32 keeps 10 bits of a float32 operand. Three TF32 products keep nearly all of them and
    still run on the tensor cores. The setting does not affect bf16 operands.
    """
    return tl.dot(a, b, total, input_precision="tf32x3")
