"""Clipping and AdamW on the CPU: two passes over each run's row, which no other row affects."""

import math

import numpy as np
from torch import Tensor

from seq_models._ops.adamw.reference import (
    BETA1,
    BETA2,
    CLIP_EPSILON,
    EPSILON,
    AdamWSettings,
    AdamWState,
)
from seq_models._ops.backend import note_backend
from seq_models._ops.simd import Floats, array, kernel

# The mean of a parameter that no longer gets gradients would decay into denormals.
_NEGLIGIBLE = 1e-30


def adamw(state: AdamWState, gradients: Tensor, settings: AdamWSettings) -> None:
    """See `reference.adamw`."""
    note_backend("adamw", "numba")
    parameters, mean, square, steps, active = (tensor.numpy() for tensor in state)
    rates, decays, limits = (tensor.tolist() for tensor in settings)
    for run in np.flatnonzero(active):
        gradient = array(gradients[run])
        norm = float(gradients[run].square().sum().sqrt())
        if not math.isfinite(norm):
            active[run] = False
            continue
        steps[run] += 1
        factors = (
            min(1.0, limits[run] / (norm + CLIP_EPSILON)),
            1 - rates[run] * decays[run],
            rates[run] / (1 - BETA1 ** int(steps[run])),
            1 / (1 - BETA2 ** int(steps[run])),
        )
        _update(parameters[run], mean[run], square[run], gradient, factors)


@kernel
def _update(
    parameters: Floats, mean: Floats, square: Floats, gradient: Floats, factors: tuple[float, ...]
) -> None:
    single = np.float32
    clip, decay = single(factors[0]), single(factors[1])
    rate, unbias = single(factors[2]), single(factors[3])
    for i in range(len(parameters)):
        g = gradient[i] * clip
        m = single(BETA1) * mean[i] + single(1 - BETA1) * g
        s = single(BETA2) * square[i] + single(1 - BETA2) * g * g
        mean[i], square[i] = single(0) if abs(m) < single(_NEGLIGIBLE) else m, s
        parameters[i] = parameters[i] * decay - rate * m / (np.sqrt(s * unbias) + single(EPSILON))
