"""Loops compiled by numba. Importing this module loads it, which is slow."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

F = TypeVar("F", bound=Callable[..., object])


def compiled(function: F) -> F:
    try:
        return cast(F, numba.njit(cache=True)(function))
    except RuntimeError:  # No folder can be written, so each process compiles for itself.
        return cast(F, numba.njit(function))


@compiled
def end_states(
    transitions: NDArray[np.intp], flat: NDArray[np.uint32], bounds: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Walk long words, where a NumPy call for each position would cost the most."""
    ends = np.empty(len(bounds) - 1, np.intp)
    for word in range(len(ends)):
        state = 0
        for place in range(bounds[word], bounds[word + 1]):
            state = transitions[state, flat[place]]
        ends[word] = state
    return ends
