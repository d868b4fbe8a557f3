# mypy: allow-untyped-decorators
"""The block before attention in one kernel: normalisation, projection and RoPE.

It writes `parts` of the queries, keys and values in the attention kernels' layout, `chunks` chunks
of each, and turns the first `turned` parts. Columns that RoPE pairs are neighbours, and so are
their cosine and sine in `turns` [T, DIM].
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from seq_models._ops.block import tiling
from seq_models._ops.block.tiling import by_head, in_head, own_rows
from seq_models._ops.standardize.fused import normalized, normalized_back
from seq_models._ops.tiles import product

_SIZES = ["parts", "turned", "chunks", "groups", "batch", "rows"]


@triton.jit
def _turn(
    x: tl.tensor, turns: tl.tensor, position: tl.tensor, column: tl.tensor, groups: tl.tensor,
    SIGN: tl.constexpr, ROWS: tl.constexpr, CHUNK: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    pairs = tl.load(turns + in_head(position, column, groups))
    cos, sin = tl.split(tl.reshape(pairs, (ROWS, CHUNK // 2, 2)))
    low, high = tl.split(tl.reshape(x, (ROWS, CHUNK // 2, 2)))
    sin *= SIGN
    return tl.reshape(tl.join(low * cos - high * sin, low * sin + high * cos), (ROWS, CHUNK))


@triton.jit
def _one_of(part: tl.tensor, first: tl.tensor, second: tl.tensor, third: tl.tensor) -> tl.tensor:
    chosen = first
    if part == 1:
        chosen = second
    if part == 2:
        chosen = third
    return chosen


@triton.jit(do_not_specialize=_SIZES)
def project(
    x: tl.tensor, weights: tl.tensor, biases: tl.tensor, first: tl.tensor, second: tl.tensor,
    third: tl.tensor, positions: tl.tensor, turns: tl.tensor, parts: tl.tensor, turned: tl.tensor,
    chunks: tl.tensor, groups: tl.tensor, batch: tl.tensor, rows: tl.tensor, WIDTH: tl.constexpr,
    ROWS: tl.constexpr, CHUNK: tl.constexpr,
) -> None:  # fmt: skip
    run, sequence, row, live = own_rows(batch, rows, ROWS)
    unit, lane = tl.arange(0, WIDTH), tl.arange(0, CHUNK)[None, :]
    columns = parts * chunks * CHUNK
    weights += (run * WIDTH + unit[:, None]) * columns + lane
    biases += run * columns + lane
    position = tl.load(positions + sequence * rows + row, live, 0)
    values = tl.load(x + (sequence * rows + row) * WIDTH + unit[None, :], live, 0.0)
    normal = normalized(values.to(tl.float32), WIDTH)[0].to(values.dtype)
    for n in range(parts * chunks):
        part, column = n // chunks, n % chunks * CHUNK + lane
        sums = product(normal, tl.load(weights + n * CHUNK), None) + tl.load(biases + n * CHUNK)
        if part < turned:
            sums = _turn(sums, turns, position, column, groups, 1, ROWS, CHUNK)
        target = _one_of(part, first, second, third) + sequence * rows * chunks * CHUNK
        tl.store(target + by_head(row, column, rows, groups), sums, live)


@triton.jit(do_not_specialize=_SIZES)
def project_back(
    x: tl.tensor, weights: tl.tensor, first: tl.tensor, second: tl.tensor, third: tl.tensor,
    d_x: tl.tensor, normals: tl.tensor, d_sums: tl.tensor, d_biases: tl.tensor,
    positions: tl.tensor, turns: tl.tensor, parts: tl.tensor, turned: tl.tensor, chunks: tl.tensor,
    groups: tl.tensor, batch: tl.tensor, rows: tl.tensor, WIDTH: tl.constexpr, ROWS: tl.constexpr,
    CHUNK: tl.constexpr,
) -> None:  # fmt: skip
    """From the parts' gradients: d_x, the factors of the weights', and each program's d_biases."""
    run, sequence, row, live = own_rows(batch, rows, ROWS)
    unit, lane = tl.arange(0, WIDTH)[None, :], tl.arange(0, CHUNK)
    columns = parts * chunks * CHUNK
    dtype = x.dtype.element_ty
    weights += (run * WIDTH + unit) * columns + lane[:, None]
    d_sums += (sequence * rows + row) * columns + lane[None, :]
    d_biases += tl.program_id(0).to(tl.int64) * columns + lane
    position = tl.load(positions + sequence * rows + row, live, 0)
    d_normal = tl.zeros((ROWS, WIDTH), tl.float32)
    for n in range(parts * chunks):
        part, column = n // chunks, n % chunks * CHUNK + lane[None, :]
        source = _one_of(part, first, second, third) + sequence * rows * chunks * CHUNK
        d = tl.load(source + by_head(row, column, rows, groups), live, 0.0).to(tl.float32)
        if part < turned:
            d = _turn(d, turns, position, column, groups, -1, ROWS, CHUNK)
        tl.store(d_sums + n * CHUNK, d, live)
        tl.store(d_biases + n * CHUNK, tl.sum(d, 0))
        d_normal = product(d.to(dtype), tl.load(weights + n * CHUNK), d_normal)
    at = (sequence * rows + row) * WIDTH + unit
    normal, scale = normalized(tl.load(x + at, live, 0.0).to(tl.float32), WIDTH)
    tl.store(normals + at, normal, live)
    tl.store(d_x + at, normalized_back(normal, scale, d_normal, WIDTH), live)


def _three(parts: list[Tensor]) -> list[Tensor]:
    return (3 * parts)[:3]


class Projection(torch.autograd.Function):
    """x [R, B, rows, C] and weight [R, C, parts x H x DIM] -> parts [R B, H, rows, DIM]."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        positions: Tensor,
        turns: Tensor,
        heads: int,
        turned: int,
    ) -> tuple[Tensor, ...]:
        (runs, batch, rows, _), size = x.shape, turns.shape[1]
        count = weight.shape[2] // (heads * size)
        parts = [x.new_empty(runs * batch, heads, rows, size) for _ in range(count)]
        ctx.sizes = (count, turned, heads * size // tiling.chunk_of(x), size // 16)
        tiling.launch(project, x, weight, bias, *_three(parts), positions, turns, *ctx.sizes)
        ctx.save_for_backward(x, weight, positions, turns)
        return tuple(parts)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *d_parts: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, *places = ctx.saved_tensors
        runs, _, columns = weight.shape
        d_x, normals = torch.empty_like(x), torch.empty_like(x)
        d_sums = x.new_empty(*x.shape[:3], columns)
        d_biases = x.new_empty(runs, tiling.blocks_of(x), columns, dtype=torch.float32)
        tiling.launch(
            project_back, x, weight, *_three([d.contiguous() for d in d_parts]),
            d_x, normals, d_sums, d_biases, *places, *ctx.sizes,
        )  # fmt: skip
        return d_x, tiling.weight_gradient(normals, d_sums), d_biases.sum(1), *[None] * 4
