"""AdamW (Loshchilov and Hutter, 2019) on one vector, with torch's default constants."""

import numpy as np

from .cells import Array

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON, _WEIGHT_DECAY = 0.9, 0.999, 1e-8, 0.01


class AdamW:
    """Updates `values` in place."""

    def __init__(self, values: Array, rate: float) -> None:
        self._values, self._rate = values, rate
        self._mean, self._square = np.zeros_like(values), np.zeros_like(values)
        self._steps = 0

    def step(self, gradient: Array) -> None:
        self._steps += 1
        self._mean += (1 - _MEAN_DECAY) * (gradient - self._mean)
        self._square += (1 - _SQUARE_DECAY) * (gradient * gradient - self._square)
        spread = np.sqrt(self._square / (1 - _SQUARE_DECAY**self._steps)) + _EPSILON
        self._values *= 1 - self._rate * _WEIGHT_DECAY
        self._values -= self._rate / (1 - _MEAN_DECAY**self._steps) * self._mean / spread
