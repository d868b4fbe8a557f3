# mypy: allow-untyped-decorators
"""How a block's rows are cut into programs, and where its kernels find them.

A program owns ROWS rows of one of N = runs x `batch` sequences, whole, and walks the columns of
each layer CHUNK at a time. Sizes that may vary are passed as counts of chunks or of groups of 16
columns, so that one compiled kernel serves them all and still knows its addresses to be aligned.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


def chunk_of(x: Tensor) -> int:
    """CHUNK for rows x [..., C]. It divides C."""
    width = x.shape[-1]
    return min(width, 64, 8192 // width) if x.dtype == torch.bfloat16 else min(32, 4096 // width)


def _rows_of(x: Tensor) -> int:
    return min(64, (8192 if x.dtype == torch.bfloat16 else 4096) // x.shape[-1])


def blocks_of(x: Tensor) -> int:
    """The number of programs for each run of x [R, B, rows, C]."""
    return x.shape[1] * -(-x.shape[2] // _rows_of(x))


def launch(kernel: Any, x: Tensor, *arguments: object) -> None:
    """Every kernel takes x [R, B, rows, C] first, and `batch` and `rows` last."""
    runs, batch, rows, width = x.shape
    kernel[(runs * blocks_of(x),)](
        x, *arguments, batch, rows, WIDTH=width, ROWS=_rows_of(x), CHUNK=chunk_of(x),
        num_warps=4 if width <= 64 else 8, num_stages=1,
    )  # fmt: skip


def weight_gradient(inputs: Tensor, d_sums: Tensor) -> Tensor:
    """[R, B, rows, I] and [R, B, rows, O] -> [R, I, O], in short products that fill the device."""
    return (inputs.mT @ d_sums).sum(1)


@triton.jit
def own_rows(batch: tl.tensor, rows: tl.tensor, ROWS: tl.constexpr) -> tuple[tl.tensor, ...]:
    """This program's run, sequence and rows [ROWS, 1], and which of those exist."""
    blocks = tl.cdiv(rows, ROWS)
    sequence = (tl.program_id(0) // blocks).to(tl.int64)
    row = tl.program_id(0) % blocks * ROWS + tl.arange(0, ROWS)[:, None]
    return sequence // batch, sequence, row, row < rows


@triton.jit
def in_head(row: tl.tensor, column: tl.tensor, groups: tl.tensor) -> tl.tensor:
    """The offsets in [rows, DIM] of columns that run through all heads. DIM is 16 x groups."""
    return (row * groups + column // 16 % groups) * 16 + column % 16


@triton.jit
def by_head(row: tl.tensor, column: tl.tensor, rows: tl.tensor, groups: tl.tensor) -> tl.tensor:
    """Their offsets in [heads, rows, DIM], the layout of the attention kernels."""
    return in_head(column // 16 // groups * rows + row, column, groups)
