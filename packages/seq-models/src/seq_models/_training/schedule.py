"""How the learning rate changes over a stage."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

SCHEDULES = ("constant", "linear", "cosine", "one-cycle")

# One-cycle's share of rising steps, and its first and last rate as shares of the peak: torch's.
_RISE = 0.3
_FIRST = 1 / 25
_LAST = _FIRST / 1e4


@dataclass(frozen=True)
class Schedule:
    """A function of the step alone, so that a resumed run needs no state for it."""

    shape: str
    peak: float
    warmup_steps: int
    total_steps: int

    def rates(self, first: int, count: int) -> NDArray[np.float64]:
        """The rates of `count` steps, after `first` earlier ones."""
        step, warmup = np.arange(first, first + count), self.warmup_steps
        if self.shape == "one-cycle":
            top = max(1.0, (warmup or _RISE * self.total_steps) - 1)
            fallen = (step - top) / max(1.0, self.total_steps - 1 - top)
            rising, falling = _ease(_FIRST, 1, step / top), _ease(1, _LAST, fallen)
            return self.peak * np.where(step <= top, rising, falling)
        fallen = (step - warmup) / max(1, self.total_steps - warmup)
        shares = {"constant": np.ones(count), "linear": 1 - fallen, "cosine": _ease(1, 0, fallen)}
        return self.peak * np.where(step < warmup, step / max(1, warmup), shares[self.shape])


def _ease(start: float, end: float, share: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(end + (start - end) * (1 + np.cos(np.pi * share)) / 2)
