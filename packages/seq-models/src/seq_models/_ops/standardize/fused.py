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

from seq_models._ops.standardize import EPSILON
from seq_models._ops.tiles import aligned

_EPSILON = tl.constexpr(EPSILON)
_CELLS = 2048


@triton.jit
def normalized(values: tl.tensor, WIDTH: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The float32 tile's rows with mean 0 and variance 1, and the factor that each took."""
    centred = values - tl.sum(values, 1, keep_dims=True) / WIDTH
    scale = tl.rsqrt(tl.sum(centred * centred, 1, keep_dims=True) / WIDTH + _EPSILON)
    return centred * scale, scale


@triton.jit
def normalized_back(
    y: tl.tensor, scale: tl.tensor, d_y: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    """The gradient of the values, from what `normalized` gave and the gradient of its rows."""
    along = tl.sum(d_y, 1, keep_dims=True) + y * tl.sum(d_y * y, 1, keep_dims=True)
    return (d_y - along / WIDTH) * scale


@triton.jit
def _standardized(
    x: tl.tensor, rows: tl.tensor, WIDTH: tl.constexpr, ROWS: tl.constexpr
) -> tuple[tl.tensor, ...]:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    at, live = row * WIDTH + tl.arange(0, WIDTH), row < rows
    y, scale = normalized(tl.load(x + at, live, 0.0).to(tl.float32), WIDTH)
    return y, scale, at, live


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
    tl.store(d_x + at, normalized_back(y, scale, d_y, WIDTH), live)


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
    """See `reference`. The width is a power of two."""
    out: Tensor = _Standardize.apply(aligned(x))  # type: ignore[no-untyped-call]
    return out
