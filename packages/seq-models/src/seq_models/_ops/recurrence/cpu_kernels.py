"""The recurrence of some rows of one run, on one core.

H is a multiple of 16, and G H is written N. `span` is the first row and the end of the rows.
The GRU is the cell whose weights have 3 H of the N = 4 H columns.
Weights come in panels of L = 16 or 64 columns, which stay in the cache while all rows use them.
"""

from seq_models._ops.simd import Floats, Indices, kernel, part
from seq_models._ops.simd.functions import flush, sigmoid, tanh
from seq_models._ops.simd.product import Matrix, Panel, product, wide_product
from seq_models._ops.simd.vectors import LANES, Pointer, at, fma, load, splat, store


@part
def _add_panel(out: Panel, left: Matrix, right: Panel, rows: int, depth: int, lanes: int) -> None:
    if lanes == LANES:
        product(out, left, right, rows, depth, out)
    else:
        wide_product(out, left, right, rows, depth, out)


@part
def _add_product(
    out: Pointer, out_row: int, x: Pointer, x_row: int, rows: int, panels: Floats, turn: int
) -> None:
    """out += x @ panels. Odd turns go backwards, and so start on what is still in the cache."""
    count, depth, lanes = panels.shape
    for n in range(count):
        panel = count - 1 - n if turn & 1 else n
        target = (at(out, panel * lanes), out_row)
        right = (at(panels, panel * depth * lanes), lanes)
        _add_panel(target, (x, x_row, 1), right, rows, depth, lanes)


@part
def _lstm_step(gates: Pointer, before: Pointer, cell: Pointer, hidden: Pointer, width: int) -> None:
    """One row. The gates are replaced by their activations."""
    for j in range(0, width, LANES):
        i, f = sigmoid(load(gates, j)), sigmoid(load(gates, width + j))
        g, o = tanh(load(gates, 2 * width + j)), sigmoid(load(gates, 3 * width + j))
        c = flush(fma(f, load(before, j), i * g))
        store(gates, j, i)
        store(gates, width + j, f)
        store(gates, 2 * width + j, g)
        store(gates, 3 * width + j, o)
        store(cell, j, c)
        store(hidden, j, o * tanh(c))


@part
def _gru_step(gates: Pointer, before: Pointer, hidden: Pointer, width: int) -> None:
    """One row. The gates become r, z, the candidate's recurrent part, and the candidate."""
    for j in range(0, width, LANES):
        r, z = sigmoid(load(gates, j)), sigmoid(load(gates, width + j))
        n = tanh(fma(r, load(gates, 2 * width + j), load(gates, 3 * width + j)))
        store(gates, j, r)
        store(gates, width + j, z)
        store(gates, 3 * width + j, n)
        store(hidden, j, flush(fma(z, load(before, j) - n, n)))


@kernel
def forward(
    table: Floats,
    index: Indices,
    panels: Floats,
    states: tuple[Floats, Floats, Floats],
    span: tuple[int, int],
) -> None:
    """Fill hidden [T + 1, B, H] from its first entry, and cells and gates where the cell has them.

    The inputs are rows index [B, T] of table [V, N]; panels is [N / L, H, L]. cells [., B, H] and
    gates [., B, N] are rings: as long as the sequence for a backward pass, else of length 1.
    """
    (hidden, cells, gates), (first, end) = states, span
    (batch, length), width, wide = index.shape, hidden.shape[2], table.shape[1]
    for t in range(length):
        now = at(gates, t % len(gates) * batch * wide)
        for b in range(first, end):
            for j in range(0, wide, LANES):
                store(now, b * wide + j, load(table, index[b, t] * wide + j))
        previous = at(hidden, (t * batch + first) * width)
        _add_product(at(now, first * wide), wide, previous, width, end - first, panels, t)
        for b in range(first, end):
            row, out = at(now, b * wide), at(hidden, ((t + 1) * batch + b) * width)
            if wide == width:
                for j in range(0, width, LANES):
                    store(out, j, tanh(load(row, j)))
            elif len(panels) * panels.shape[2] < wide:
                _gru_step(row, at(hidden, (t * batch + b) * width), out, width)
            else:
                before = at(cells, (t % len(cells) * batch + b) * width)
                after = at(cells, ((t + 1) % len(cells) * batch + b) * width)
                _lstm_step(row, before, after, out, width)


@part
def _lstm_step_back(
    gates: Pointer, before: Pointer, cell: Pointer, d: tuple[Pointer, Pointer, Pointer], width: int
) -> None:
    """One row: from the gradients of hidden and cell, those of the gates and the earlier cell."""
    d_hidden, d_cell, d_gates = d
    one = splat(1.0)
    for j in range(0, width, LANES):
        i, f = load(gates, j), load(gates, width + j)
        g, o = load(gates, 2 * width + j), load(gates, 3 * width + j)
        dh, squashed = load(d_hidden, j), tanh(load(cell, j))
        dc = flush(fma(dh * o, one - squashed * squashed, load(d_cell, j)))
        store(d_gates, j, flush(dc * g * i * (one - i)))
        store(d_gates, width + j, flush(dc * load(before, j) * f * (one - f)))
        store(d_gates, 2 * width + j, flush(dc * i * (one - g * g)))
        store(d_gates, 3 * width + j, flush(dh * squashed * o * (one - o)))
        store(d_cell, j, dc * f)


@part
def _gru_step_back(
    gates: Pointer, before: Pointer, d_hidden: Pointer, d_gates: Pointer, width: int
) -> None:
    """One row. d_hidden becomes the part of the earlier state's gradient that skips the gates."""
    one = splat(1.0)
    for j in range(0, width, LANES):
        r, z = load(gates, j), load(gates, width + j)
        m, n = load(gates, 2 * width + j), load(gates, 3 * width + j)
        dh = load(d_hidden, j)
        dn = flush(dh * (one - z) * (one - n * n))
        store(d_gates, j, flush(dn * m * r * (one - r)))
        store(d_gates, width + j, flush(dh * (load(before, j) - n) * z * (one - z)))
        store(d_gates, 2 * width + j, flush(dn * r))
        store(d_gates, 3 * width + j, dn)
        store(d_hidden, j, flush(dh * z))


@kernel
def backward(
    saved: tuple[Indices, Floats, Floats, Floats],
    panels: Floats,
    d_outputs: Floats,
    gradients: tuple[Floats, Floats, Floats, Floats],
    scratch: tuple[Floats, Floats],
    span: tuple[int, int],
) -> None:
    """Go back through what `forward` saved, given d_outputs [B, T, H] and panels [H / L, N, L].

    d_table [V, N] and d_panels [N / L, H, L] are added to. d_hidden and d_cell [B, H] go in as
    the last state's gradient and come out as the first's. The scratch, [S n, N + 16] and
    [H, S n] for n rows, gathers S steps for each update of d_panels.
    """
    index, hidden, cells, gates = saved
    d_table, d_panels, d_hidden, d_cell = gradients
    d_gates, earlier = scratch
    (batch, length), width, wide = index.shape, hidden.shape[2], d_table.shape[1]
    (room, pitch), (first, end) = d_gates.shape, span
    held, lanes = 0, d_panels.shape[2]
    gru = len(d_panels) * lanes < wide
    for t in range(length - 1, -1, -1):
        for b in range(first, end):
            row, slot = t * batch + b, held + b - first
            dh, d_row = at(d_hidden, b * width), at(d_gates, slot * pitch)
            for j in range(0, width, LANES):
                store(dh, j, load(dh, j) + load(d_outputs, (b * length + t) * width + j))
            if wide == width:
                for j in range(0, width, LANES):
                    h = load(hidden, (row + batch) * width + j)
                    store(d_row, j, flush(load(dh, j) * (splat(1.0) - h * h)))
            elif gru:
                _gru_step_back(at(gates, row * wide), at(hidden, row * width), dh, d_row, width)
            else:
                before, after = at(cells, row * width), at(cells, (row + batch) * width)
                d = (dh, at(d_cell, b * width), d_row)
                _lstm_step_back(at(gates, row * wide), before, after, d, width)
            total = at(d_table, index[b, t] * wide)
            for j in range(0, wide, LANES):
                store(total, j, load(total, j) + load(d_row, j))
            for j in range(0, 0 if gru else width, LANES):
                store(dh, j, splat(0.0))
            for j in range(width):
                earlier[j, slot] = hidden[t, b, j]
        own = at(d_hidden, first * width)
        _add_product(own, width, at(d_gates, held * pitch), pitch, end - first, panels, t)
        held += end - first
        if held == room or t == 0:
            for panel in range(len(d_panels)):
                target = (at(d_panels, panel * width * lanes), lanes)
                right = (at(d_gates, panel * lanes), pitch)
                _add_panel(target, (at(earlier, 0), room, 1), right, width, held, lanes)
            held = 0
