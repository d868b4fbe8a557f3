"""A compiled walk for long words, where a NumPy call for each position would cost the most."""

import numpy as np
from numpy.typing import NDArray

from .compiling import compiled


@compiled
def end_states(
    transitions: NDArray[np.intp], flat: NDArray[np.uint32], bounds: NDArray[np.intp]
) -> NDArray[np.intp]:
    ends = np.empty(len(bounds) - 1, np.intp)
    for word in range(len(ends)):
        state = 0
        for place in range(bounds[word], bounds[word + 1]):
            state = transitions[state, flat[place]]
        ends[word] = state
    return ends
