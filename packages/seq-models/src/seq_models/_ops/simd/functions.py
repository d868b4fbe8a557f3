"""Elementary functions of vectors, to about 2e-7. NaN stays NaN, and no denormal comes out."""

import math

from seq_models._ops.simd import part
from seq_models._ops.simd.vectors import (
    Vector,
    absolute,
    fma,
    low_bits_as_exponent,
    splat,
    where_below,
)

LOG2_E = math.log2(math.e)

# Adding this rounds to an integer, and leaves that integer's exponent field in the low bits.
_ROUNDER = 1.5 * 2**23 + 127
# 2^f = 1 + f p(f) for |f| <= 1/2: p is a least-squares fit at Chebyshev nodes, highest power first.
_P4, _P3, _P2, _P1, _P0 = 0.00132186725, 0.00967169794, 0.0555089295, 0.24022238, 0.693146856
_RANGE = 60.0
_NEGLIGIBLE = 2.0**-_RANGE


@part
def exp2(x: Vector) -> Vector:
    """2^x for x up to 127; exactly 0 below -60."""
    rounded = x + _ROUNDER
    f = x - (rounded - _ROUNDER)
    power = fma(fma(fma(fma(fma(f, _P4, _P3), f, _P2), f, _P1), f, _P0), f, 1.0)
    return where_below(x, -_RANGE, 0.0, power * low_bits_as_exponent(rounded))


@part
def sigmoid(x: Vector) -> Vector:
    exponent = where_below(x, -_RANGE / 2, -_RANGE / 2, x) * -LOG2_E
    return splat(1.0) / (exp2(exponent) + 1.0)


@part
def tanh(x: Vector) -> Vector:
    return fma(sigmoid(x + x), 2.0, -1.0)


@part
def flush(x: Vector) -> Vector:
    """Zero for a vanished gradient, whose products would be denormals and slow on many CPUs."""
    return where_below(absolute(x), _NEGLIGIBLE, 0.0, x)
