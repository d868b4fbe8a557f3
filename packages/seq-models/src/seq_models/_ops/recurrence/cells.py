# mypy: allow-untyped-decorators
"""One step of the LSTM and of the GRU on float32 tiles, forwards and backwards, for Triton.

Both have four values for each unit, called i, f, g and o after the LSTM's gates. For the GRU they
are r, z, the candidate's recurrent part and the candidate, and its cell is its state in float32:
with z near 1, a state in bf16 would lose every update.
"""

import triton
import triton.language as tl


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
