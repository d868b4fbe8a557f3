"""The gradients of the matrix-state recurrence on one core, one chunk of one head at a time.

A chunk's states are computed again from the first, which the forward pass kept.
"""

import math

from seq_models._ops.matrix_state.cpu_forward import CHUNK, ONE, Inputs, unit_read
from seq_models._ops.matrix_state.cpu_steps import (
    Shape,
    clear,
    copy,
    direction,
    dot,
    normalize_back,
    read_back,
    write,
    write_back,
)
from seq_models._ops.simd import Floats, inlined, kernel
from seq_models._ops.simd.vectors import (
    LANES,
    Pointer,
    at,
    fma,
    load,
    prefetch,
    splat,
    store,
    total,
)

# Those of qkv, strength, decay and the state.
Gradients = tuple[Floats, Floats, Floats, Floats]
# For a chunk: the states [CHUNK N + 1, K, D], what each write returned [CHUNK N, D], the unit
# queries and keys [CHUNK, 1 + N, D], their gradients, and their factors [CHUNK, 1 + N]; a row [D].
Scratch = tuple[Floats, Floats, Floats, Floats, Floats, Floats]


@inlined
def _replay(
    inputs: Inputs, chunk: tuple[int, int, int, int], scratch: Scratch, shape: Shape
) -> None:
    """Fill the scratch from its first state, for sequence b, head h and `count` tokens."""
    (qkv, strength, decay, erase, _), (b, h, first, count), (rows, size) = inputs, chunk, shape
    states, changes, units, _, factors, _ = scratch
    (_, length, heads, writes), area = strength.shape, rows * size
    packed = (1 + 2 * writes) * size
    for s in range(count):
        x = at(qkv, ((b * length + first + s) * heads + h) * packed)
        for n in range(1 + writes):
            unit = at(units, (s * (1 + writes) + n) * size)
            factors[s, n] = direction(unit, at(x, n * size), size, erase)
    for s in range(count):
        t = first + s
        values = at(qkv, ((b * length + t) * heads + h) * packed + (1 + writes) * size)
        for n in range(writes):
            step, key = s * writes + n, at(units, (s * (1 + writes) + 1 + n) * size)
            how = (key, strength[b, t, h, n], ONE if n else decay[b, t, h], erase)
            for j in range(0, size, LANES):
                before, value = at(states, step * area + j), load(values, n * size + j)
                store(changes, step * size + j, write(at(before, area), before, value, how, shape))


@inlined
def _token_back(
    inputs: Inputs,
    token: tuple[int, int, int],
    d_read: Pointer,
    gradients: Gradients,
    scratch: Scratch,
    shape: Shape,
) -> None:
    """Take the state's gradient back through token t of sequence b and head h."""
    (_, strength, decay, erase, entries), (b, t, h), (rows, size) = inputs, token, shape
    d_qkv, d_strength, d_decay, d_states = gradients
    states, changes, units, d_units, _, spare = scratch
    (_, length, heads, writes), area, s = strength.shape, rows * size, t % CHUNK
    d_state, row = at(d_states, (b * heads + h) * area), at(spare, 0)
    query, d_query = at(units, s * (1 + writes) * size), at(d_units, s * (1 + writes) * size)
    d_values = at(d_qkv, (((b * length + t) * heads + h) * (1 + 2 * writes) + 1 + writes) * size)
    if dot(d_read, d_read, size) != 0:  # most rows of a last layer are not scored
        after = at(states, (s + 1) * writes * area)
        factor = unit_read(row, after, query, shape, entries)
        normalize_back(row, d_read, row, factor * math.sqrt(entries), size)
        for j in range(0, size, LANES):
            read_back(at(d_state, j), d_query, at(after, j), query, load(row, j), shape)
    for n in range(writes - 1, -1, -1):
        step, key, d_key = s * writes + n, at(query, (1 + n) * size), at(d_query, (1 + n) * size)
        how = (key, strength[b, t, h, n], ONE if n else decay[b, t, h], erase)
        of_strength = of_decay = splat(0.0)
        for j in range(0, size, LANES):
            before, change = at(states, step * area + j), load(changes, step * size + j)
            d_added, terms = write_back(at(d_state, j), d_key, before, change, how, shape)
            store(d_values, n * size + j, d_added * how[1])
            of_strength, of_decay = fma(d_added, change, of_strength), of_decay + terms
        d_strength[b, t, h, n] = total(of_strength)
        if not n:
            d_decay[b, t, h] = total(of_decay)


@inlined
def _backward(
    inputs: Inputs,
    starts: Floats,
    d_out: Floats,
    gradients: Gradients,
    scratch: Scratch,
    shape: Shape,
) -> None:
    qkv, d_qkv, (states, _, units, d_units, factors, _) = inputs[0], gradients[0], scratch
    (batch, length, heads, writes), chunks, (rows, size) = inputs[1].shape, starts.shape[1], shape
    area, packed = rows * size, (1 + 2 * writes) * size
    for task in range(batch * chunks * heads - 1, -1, -1):
        b, first, h = task // (chunks * heads), task // heads % chunks * CHUNK, task % heads
        count, first_row = min(CHUNK, length - first), (b * length + first) * heads + h
        copy(at(states, 0), at(starts, task * area), area)
        clear(at(d_units, 0), d_units.size)
        _replay(inputs, (b, h, first, count), scratch, shape)
        for s in range(count - 1, -1, -1):
            row = first_row + s * heads
            earlier = row - CHUNK * heads  # the hardware does not foresee this order
            for j in range(0, packed, LANES):
                prefetch(qkv, earlier * packed + j)
                prefetch(d_qkv, earlier * packed + j)
            for j in range(0, size, LANES):
                prefetch(d_out, earlier * size + j)
                prefetch(starts, (task - heads) * area + s * size + j)
            _token_back(inputs, (b, first + s, h), at(d_out, row * size), gradients, scratch, shape)
        for s in range(count):
            for n in range(1 + writes):
                d_x = at(d_qkv, (first_row + s * heads) * packed + n * size)
                slot = (s * (1 + writes) + n) * size
                if inputs[3]:
                    normalize_back(d_x, at(d_units, slot), at(units, slot), factors[s, n], size)
                else:
                    copy(d_x, at(d_units, slot), size)


@kernel
def backward(
    inputs: Inputs, starts: Floats, d_out: Floats, gradients: Gradients, scratch: Scratch
) -> None:
    """Fill the gradients of qkv, strength and decay, and take that of the state back in place."""
    _, _, _, rows, size = starts.shape
    if rows == LANES and size == LANES:
        _backward(inputs, starts, d_out, gradients, scratch, (LANES, LANES))
    else:
        _backward(inputs, starts, d_out, gradients, scratch, (rows, size))
