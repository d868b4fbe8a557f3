# mypy: allow-untyped-decorators
"""Triton kernels for the RNN (GATES = 1), the GRU (GATES = 3) and the LSTM (GATES = 4).

A program owns ROWS sequences of one run and UNITS of their WIDTH hidden units, and walks the steps
first..last-1. It waits for no other program, so a launch of several steps needs UNITS == WIDTH.
With RESIDENT the weights and the state stay on the chip. Otherwise the weights stream past, DEPTH
columns at a time, and the state goes through global memory behind a block barrier.
STAGES is the depth of the pipeline that fetches the innermost loop's operands.

With N sequences of T steps, all contiguous:
    inputs, gates, d_inputs  [N, T, FAN], where FAN is WIDTH for the RNN and else 4 WIDTH
    hidden, cells            [N, T + 1, WIDTH], slot 0 being the start state; cells are float32

A step of the LSTM or the GRU has four values for each unit, called i, f, g and o after the LSTM's
gates. For the GRU they are r, z, the candidate's recurrent part and the candidate, and its cell is
its state in float32: with z near 1, a state in bf16 would lose every update.
"""

import triton
import triton.language as tl

from seq_models._ops.tiles import product


@triton.jit
def tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def advance(
    i: tl.tensor, f: tl.tensor, g: tl.tensor, o: tl.tensor, c: tl.tensor, GATES: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """From the four sums and the cell: the four activations, the next cell and the output."""
    i, f = tl.sigmoid(i), tl.sigmoid(f)
    if GATES == 4:
        g, o = tanh(g), tl.sigmoid(o)
        c = f * c + i * g
        h = o * tanh(c)
    else:
        o = tanh(o + i * g)
        c = o + f * (c - o)
        h = c
    return i, f, g, o, c, h


@triton.jit
def go_back(
    i: tl.tensor, f: tl.tensor, g: tl.tensor, o: tl.tensor, before: tl.tensor, c: tl.tensor,
    d_h: tl.tensor, d_c: tl.tensor, GATES: tl.constexpr,
) -> tuple[tl.tensor, ...]:  # fmt: skip
    """The gradients of the four sums and of the cell `before`, from those of the output and c."""
    if GATES == 4:
        squashed = tanh(c)
        d_c += d_h * o * (1 - squashed * squashed)
        d_i = d_c * g * i * (1 - i)
        d_f = d_c * before * f * (1 - f)
        d_g = d_c * i * (1 - g * g)
        d_o = d_h * squashed * o * (1 - o)
    else:
        d_c += d_h
        d_o = d_c * (1 - f) * (1 - o * o)
        d_i = d_o * g * i * (1 - i)
        d_f = d_c * (before - o) * f * (1 - f)
        d_g = d_o * i
    return d_i, d_f, d_g, d_o, d_c * f


@triton.jit
def _place(batch: tl.tensor, ROWS: tl.constexpr, UNITS: tl.constexpr) -> tuple[tl.tensor, ...]:
    blocks = tl.cdiv(batch, ROWS)
    run = (tl.program_id(0) // blocks).to(tl.int64)
    row = tl.program_id(0) % blocks * ROWS + tl.arange(0, ROWS)[:, None]
    unit = tl.program_id(1) * UNITS + tl.arange(0, UNITS)[None, :]
    return run, run * batch + row, row < batch, unit


@triton.jit(do_not_specialize=["batch", "steps", "first", "last", "keep"])
def forward(
    inputs: tl.tensor, weights: tl.tensor, hidden: tl.tensor, cells: tl.tensor, gates: tl.tensor,
    batch: tl.tensor, steps: tl.tensor, first: tl.tensor, last: tl.tensor, keep: tl.tensor,
    GATES: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr, UNITS: tl.constexpr,
    DEPTH: tl.constexpr, RESIDENT: tl.constexpr, STAGES: tl.constexpr,
) -> None:  # fmt: skip
    """Weights are [R, GATES * WIDTH, WIDTH]. With keep = 0, no gates and one cell are stored."""
    run, sequence, live, unit = _place(batch, ROWS, UNITS)
    depth = tl.arange(0, DEPTH)
    SQUARE: tl.constexpr = WIDTH * WIDTH
    FAN: tl.constexpr = 4 * WIDTH if GATES > 1 else WIDTH
    weights += run * GATES * SQUARE + unit * WIDTH + depth[:, None]
    inputs += sequence * steps * FAN + unit
    gates += sequence * steps * FAN + unit
    hidden += sequence * (steps + 1) * WIDTH
    cells += sequence * (steps * keep + 1) * WIDTH + unit
    if GATES > 1:
        c = tl.load(cells + first.to(tl.int64) * keep * WIDTH, live, 0.0)
        tl.debug_barrier()  # with keep = 0, another thread overwrites what was just read
    if RESIDENT:
        h = tl.load(hidden + unit, live, 0.0)
        w_i = tl.load(weights)
        if GATES > 1:
            w_f = tl.load(weights + SQUARE)
            w_g = tl.load(weights + 2 * SQUARE)
        if GATES == 4:
            w_o = tl.load(weights + 3 * SQUARE)

    # Loads may run ahead of their step only when the loop reads nothing that it writes.
    for step in tl.range(first, last, num_stages=STAGES if RESIDENT else 1):
        t = tl.cast(step, tl.int64)
        at = t * FAN
        i = tl.load(inputs + at, live, 0.0).to(tl.float32)
        if GATES > 1:
            f = tl.load(inputs + at + WIDTH, live, 0.0).to(tl.float32)
            g = tl.load(inputs + at + 2 * WIDTH, live, 0.0).to(tl.float32)
            o = tl.load(inputs + at + 3 * WIDTH, live, 0.0).to(tl.float32)
        if RESIDENT:
            i = product(h, w_i, i)
            if GATES > 1:
                f = product(h, w_f, f)
                g = product(h, w_g, g)
            if GATES == 4:
                o = product(h, w_o, o)
        else:
            # Summing from zero lets the loads above arrive while the weights stream.
            s_i = tl.zeros((ROWS, UNITS), tl.float32)
            s_f, s_g, s_o = s_i, s_i, s_i
            for k in tl.range(0, WIDTH, DEPTH, num_stages=STAGES):
                part = tl.load(hidden + t * WIDTH + k + depth[None, :], live, 0.0)
                s_i = product(part, tl.load(weights + k), s_i)
                if GATES > 1:
                    s_f = product(part, tl.load(weights + k + SQUARE), s_f)
                    s_g = product(part, tl.load(weights + k + 2 * SQUARE), s_g)
                if GATES == 4:
                    s_o = product(part, tl.load(weights + k + 3 * SQUARE), s_o)
            i += s_i
            if GATES > 1:
                f, g, o = f + s_f, g + s_g, o + s_o

        if GATES > 1:
            i, f, g, o, c, exact = advance(i, f, g, o, c, GATES)
            h = exact.to(hidden.dtype.element_ty)
            tl.store(cells + (t + 1) * keep * WIDTH, c, live)
            kept = live & (keep != 0)
            tl.store(gates + at, i, kept)
            tl.store(gates + at + WIDTH, f, kept)
            tl.store(gates + at + 2 * WIDTH, g, kept)
            tl.store(gates + at + 3 * WIDTH, o, kept)
        else:
            h = tanh(i).to(hidden.dtype.element_ty)
        tl.store(hidden + (t + 1) * WIDTH + unit, h, live)
        if not RESIDENT:
            tl.debug_barrier()


@triton.jit(do_not_specialize=["batch", "steps", "first", "last"])
def backward(
    d_hidden: tl.tensor, weights: tl.tensor, hidden: tl.tensor, cells: tl.tensor, gates: tl.tensor,
    d_inputs: tl.tensor, d_cell: tl.tensor, batch: tl.tensor, steps: tl.tensor, first: tl.tensor,
    last: tl.tensor, GATES: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr,
    UNITS: tl.constexpr, DEPTH: tl.constexpr, RESIDENT: tl.constexpr, STAGES: tl.constexpr,
) -> None:  # fmt: skip
    """Weights are transposed, [R, WIDTH, GATES * WIDTH]; d_hidden is [N, T, WIDTH].

    d_cell [N, WIDTH] comes in as the gradient of the cell after these steps and leaves as that of
    the cell before them.
    """
    run, sequence, live, unit = _place(batch, ROWS, UNITS)
    depth = tl.arange(0, DEPTH)
    FAN: tl.constexpr = 4 * WIDTH if GATES > 1 else WIDTH
    dtype = d_inputs.dtype.element_ty
    weights += (run * WIDTH + unit) * (GATES * WIDTH) + depth[:, None]
    d_hidden += sequence * steps * WIDTH + unit
    hidden += sequence * (steps + 1) * WIDTH + unit
    cells += sequence * (steps + 1) * WIDTH + unit
    gates += sequence * steps * FAN + unit
    d_inputs += sequence * steps * FAN
    d_cell += sequence * WIDTH + unit
    if GATES > 1:
        d_c = tl.load(d_cell, live, 0.0)
        c = tl.load(cells + last.to(tl.int64) * WIDTH, live, 0.0)
    if RESIDENT:
        carried = tl.zeros((ROWS, UNITS), tl.float32)
        w_i = tl.load(weights)
        if GATES > 1:
            w_f = tl.load(weights + WIDTH)
            w_g = tl.load(weights + 2 * WIDTH)
        if GATES == 4:
            w_o = tl.load(weights + 3 * WIDTH)

    for done in tl.range(0, last - first, num_stages=STAGES if RESIDENT else 1):
        t = tl.cast(last - 1 - done, tl.int64)
        at = t * FAN
        d_h = tl.load(d_hidden + t * WIDTH, live, 0.0).to(tl.float32)
        if GATES > 1:
            i = tl.load(gates + at, live, 0.0).to(tl.float32)
            f = tl.load(gates + at + WIDTH, live, 0.0).to(tl.float32)
            g = tl.load(gates + at + 2 * WIDTH, live, 0.0).to(tl.float32)
            o = tl.load(gates + at + 3 * WIDTH, live, 0.0).to(tl.float32)
            before = tl.load(cells + t * WIDTH, live, 0.0)
        else:
            h = tl.load(hidden + (t + 1) * WIDTH, live, 0.0).to(tl.float32)
        if not RESIDENT:
            carried = tl.zeros((ROWS, UNITS), tl.float32)
            followed = live & (t + 1 < steps)
            for k in tl.range(0, GATES * WIDTH, DEPTH, num_stages=STAGES):
                part = tl.load(d_inputs + at + FAN + k + depth[None, :], followed, 0.0)
                carried = product(part, tl.load(weights + k), carried)
        d_h += carried

        if GATES > 1:
            d_i, d_f, d_g, d_o, d_c = go_back(i, f, g, o, before, c, d_h, d_c, GATES)
            d_i, d_f, d_g, d_o = d_i.to(dtype), d_f.to(dtype), d_g.to(dtype), d_o.to(dtype)
            c = before
            tl.store(d_inputs + at + unit + WIDTH, d_f, live)
            tl.store(d_inputs + at + unit + 2 * WIDTH, d_g, live)
            tl.store(d_inputs + at + unit + 3 * WIDTH, d_o, live)
        else:
            d_i = (d_h * (1 - h * h)).to(dtype)
        tl.store(d_inputs + at + unit, d_i, live)
        if RESIDENT:
            carried = product(d_i, w_i, None)
            if GATES > 1:
                carried = product(d_g, w_g, product(d_f, w_f, carried))
            if GATES == 4:
                carried = product(d_o, w_o, carried)
        else:
            tl.debug_barrier()
    if GATES > 1:
        tl.store(d_cell, d_c, live)
