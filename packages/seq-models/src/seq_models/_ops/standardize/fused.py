# mypy: allow-untyped-decorators
"""Triton kernels that normalise many narrow rows in each program.

PyTorch's kernel gives every row a block of threads, most of them idle at these widths, and under
autocast it works on a float32 copy.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from seq_models._ops.standardize.reference import EPSILON

_EPSILON = tl.constexpr(EPSILON)
_CELLS = 2048


@triton.jit
def _standardized(
    x: tl.tensor, rows: tl.tensor, WIDTH: tl.constexpr, ROWS: tl.constexpr
) -> tuple[tl.tensor, ...]:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    at, live = row * WIDTH + tl.arange(0, WIDTH), row < rows
    values = tl.load(x + at, live, 0.0).to(tl.float32)
    centred = values - tl.sum(values, 1, keep_dims=True) / WIDTH
    scale = tl.rsqrt(tl.sum(centred * centred, 1, keep_dims=True) / WIDTH + _EPSILON)
    return centred * scale, scale, at, live


@triton.jit(do_not_specialize=["rows"])
def forward(
    x: tl.tensor, out: tl.tensor, rows: tl.tensor, WIDTH: tl.constexpr, ROWS: tl.constexpr
) -> None:
    y, _, at, live = _standardized(x, rows, WIDTH, ROWS)
    tl.store(out + at, y, live)


@triton.jit(do_not_specialize=["rows"])
def backward(
    x: tl.tensor, d_out: tl.tensor, d_x: tl.tensor, rows: tl.tensor, WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:  # fmt: skip
    y, scale, at, live = _standardized(x, rows, WIDTH, ROWS)
    d_y = tl.load(d_out + at, live, 0.0).to(tl.float32)
    along = tl.sum(d_y, 1, keep_dims=True) + y * tl.sum(d_y * y, 1, keep_dims=True)
    tl.store(d_x + at, (d_y - along / WIDTH) * scale, live)


def _launch(kernel: Any, *tensors: Tensor) -> Tensor:
    result = torch.empty_like(tensors[0])
    width = result.shape[-1]
    grid = (triton.cdiv(result.numel(), _CELLS),)
    kernel[grid](*tensors, result, result.numel() // width, WIDTH=width, ROWS=_CELLS // width)
    return result


class _Standardize(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return _launch(forward, x)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> Tensor:
        return _launch(backward, *ctx.saved_tensors, d_out.contiguous())


def standardize(x: Tensor) -> Tensor:
    """See `reference.standardize`. The width is a power of two."""
    # A view into a flat parameter buffer may be contiguous and still not be aligned.
    x = x.clone(memory_format=torch.contiguous_format) if x.storage_offset() else x.contiguous()
    out: Tensor = _Standardize.apply(x)  # type: ignore[no-untyped-call]
    return out
