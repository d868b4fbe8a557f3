# mypy: allow-untyped-decorators
"""The block after attention in one kernel: output projection, residual, normalisation and MLP.

`mixed` is attention's result, in its layout, with `chunks` chunks in all heads. The MLP's hidden
layer has `layer_chunks` chunks, and is never stored on the way forwards. `middle` is the stream
between the two halves of the block. With `drops`, `of_row` [N, rows] and `of_column` [N, WIDTH] are
the hashes of a `Mask`; without, they are not read.
"""

import triton
import triton.language as tl

from seq_models._ops.block.tiling import by_head, own_rows
from seq_models._ops.standardize.fused import normalized, normalized_back
from seq_models._ops.tiles import product

_SIZES = ["drops", "threshold", "chunks", "layer_chunks", "groups", "batch", "rows"]


@triton.jit
def _below(x: tl.tensor) -> tl.tensor:
    """The normal distribution function. GELU is x times this."""
    return 0.5 + 0.5 * tl.erf(x * 0.7071067811865476)


@triton.jit
def _dropped(
    x: tl.tensor, of_row: tl.tensor, of_column: tl.tensor, live: tl.tensor, drops: tl.tensor,
    threshold: tl.tensor, gain: tl.tensor,
) -> tl.tensor:  # fmt: skip
    if drops != 0:
        x = tl.where(tl.load(of_row, live, 0) * tl.load(of_column) >= threshold, x * gain, 0.0)
    return x


@triton.jit(do_not_specialize=_SIZES)
def finish(
    x: tl.tensor, mixed: tl.tensor, output: tl.tensor, output_bias: tl.tensor, up: tl.tensor,
    up_bias: tl.tensor, down: tl.tensor, down_bias: tl.tensor, middle: tl.tensor, out: tl.tensor,
    of_row: tl.tensor, of_column: tl.tensor, drops: tl.tensor, threshold: tl.tensor,
    gain: tl.tensor, chunks: tl.tensor, layer_chunks: tl.tensor, groups: tl.tensor,
    batch: tl.tensor, rows: tl.tensor, WIDTH: tl.constexpr, ROWS: tl.constexpr, CHUNK: tl.constexpr,
) -> None:  # fmt: skip
    run, sequence, row, live = own_rows(batch, rows, ROWS)
    unit, lane = tl.arange(0, WIDTH), tl.arange(0, CHUNK)
    dtype = x.dtype.element_ty
    fan, layer, line = chunks * CHUNK, layer_chunks * CHUNK, sequence * rows + row
    at = line * WIDTH + unit[None, :]

    mixed += sequence * rows * fan
    output += (run * fan + lane[:, None]) * WIDTH + unit[None, :]
    total = tl.load(x + at, live, 0.0) + tl.load(output_bias + run * WIDTH + unit[None, :])
    for n in range(chunks):
        heads = tl.load(mixed + by_head(row, n * CHUNK + lane[None, :], rows, groups), live, 0.0)
        total = product(heads, tl.load(output + n * CHUNK * WIDTH), total)
    stream = total.to(dtype)  # rounded first, so that the backward pass sees the same
    tl.store(middle + at, stream, live)

    normal = normalized(stream.to(tl.float32), WIDTH)[0].to(dtype)
    up += (run * WIDTH + unit[:, None]) * layer + lane[None, :]
    up_bias += run * layer + lane[None, :]
    down += (run * layer + lane[:, None]) * WIDTH + unit[None, :]
    added = tl.zeros((ROWS, WIDTH), tl.float32)
    for n in range(layer_chunks):
        sums = product(normal, tl.load(up + n * CHUNK), None) + tl.load(up_bias + n * CHUNK)
        added = product((sums * _below(sums)).to(dtype), tl.load(down + n * CHUNK * WIDTH), added)
    added += tl.load(down_bias + run * WIDTH + unit[None, :])
    of_column += sequence * WIDTH + unit[None, :]
    added = _dropped(added, of_row + line, of_column, live, drops, threshold, gain)
    tl.store(out + at, stream + added, live)


@triton.jit(do_not_specialize=_SIZES)
def finish_back(
    middle: tl.tensor, mixed: tl.tensor, output: tl.tensor, up: tl.tensor, up_bias: tl.tensor,
    down: tl.tensor, d_out: tl.tensor, d_mixed: tl.tensor, joined: tl.tensor, d_middle: tl.tensor,
    normals: tl.tensor, d_sums: tl.tensor, hidden: tl.tensor, d_added: tl.tensor,
    d_biases: tl.tensor, of_row: tl.tensor, of_column: tl.tensor, drops: tl.tensor,
    threshold: tl.tensor, gain: tl.tensor, chunks: tl.tensor, layer_chunks: tl.tensor,
    groups: tl.tensor, batch: tl.tensor, rows: tl.tensor, WIDTH: tl.constexpr, ROWS: tl.constexpr,
    CHUNK: tl.constexpr,
) -> None:  # fmt: skip
    """Fills d_mixed, then each layer's input and the gradient of its sums, `joined` to `d_added`.

    Without `drops`, d_added would be d_out and is left alone. A row of d_biases holds one program's
    share for the three layers, in their order.
    """
    run, sequence, row, live = own_rows(batch, rows, ROWS)
    unit, lane = tl.arange(0, WIDTH), tl.arange(0, CHUNK)
    dtype = middle.dtype.element_ty
    fan, layer, line = chunks * CHUNK, layer_chunks * CHUNK, sequence * rows + row
    at = line * WIDTH + unit[None, :]
    d_biases += tl.program_id(0).to(tl.int64) * (layer + 2 * WIDTH)

    of_column += sequence * WIDTH + unit[None, :]
    d_kept = tl.load(d_out + at, live, 0.0).to(tl.float32)
    d_kept = _dropped(d_kept, of_row + line, of_column, live, drops, threshold, gain)
    tl.store(d_added + at, d_kept, live & (drops != 0))
    tl.store(d_biases + WIDTH + layer + unit, tl.sum(d_kept, 0))
    d_last = d_kept.to(dtype)
    normal = normalized(tl.load(middle + at, live, 0.0).to(tl.float32), WIDTH)[0].to(dtype)
    tl.store(normals + at, normal, live)

    up += (run * WIDTH + unit[:, None]) * layer + lane[None, :]
    up_bias += run * layer + lane[None, :]
    down += (run * layer + lane[None, :]) * WIDTH + unit[:, None]
    d_normal = tl.zeros((ROWS, WIDTH), tl.float32)
    for n in range(layer_chunks):
        weights = tl.load(up + n * CHUNK)
        sums = product(normal, weights, None) + tl.load(up_bias + n * CHUNK)
        below, density = _below(sums), tl.exp(-0.5 * sums * sums) * 0.3989422804014327
        d = product(d_last, tl.load(down + n * CHUNK * WIDTH), None) * (below + sums * density)
        in_layer = line * layer + n * CHUNK + lane[None, :]
        tl.store(hidden + in_layer, sums * below, live)
        tl.store(d_sums + in_layer, d, live)
        tl.store(d_biases + WIDTH + n * CHUNK + lane, tl.sum(d, 0))
        d_normal = product(d.to(dtype), tl.trans(weights), d_normal)

    # Reading these again spares the loop their registers.
    exact, scale = normalized(tl.load(middle + at, live, 0.0).to(tl.float32), WIDTH)
    d_total = tl.load(d_out + at, live, 0.0) + normalized_back(exact, scale, d_normal, WIDTH)
    tl.store(d_biases + unit, tl.sum(d_total, 0))
    d_stream = d_total.to(dtype)
    tl.store(d_middle + at, d_stream, live)
    output += (run * fan + lane[None, :]) * WIDTH + unit[:, None]
    for n in range(chunks):
        column = n * CHUNK + lane[None, :]
        in_heads = sequence * rows * fan + by_head(row, column, rows, groups)
        d_heads = product(d_stream, tl.load(output + n * CHUNK * WIDTH), None)
        tl.store(d_mixed + in_heads, d_heads, live)
        tl.store(joined + line * fan + column, tl.load(mixed + in_heads, live, 0.0), live)
