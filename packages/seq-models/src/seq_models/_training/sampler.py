"""Which rows a run sees at each step."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from seq_models._base.data import Samples
from seq_models._base.errors import ModelError


class Sampler(Protocol):
    batch_size: int
    steps_per_epoch: int

    def data(self, epoch: int) -> Samples:
        """The same object for as long as the data stays the same."""

    def draw(self, seed: int, epoch: int) -> NDArray[np.int64]:
        """A run's epoch, [2, steps, B]: its rows (-1 pads a short batch) and dropout keys."""


class Shuffled:
    """Every row once in an epoch. `fresh` gives the data of the epochs after the first."""

    def __init__(
        self,
        first: Samples,
        stage: int,
        batch_size: int,
        fresh: Callable[[int], Samples] | None = None,
    ) -> None:
        self._first, self._stage, self._fresh = first, stage, fresh
        self._latest = 0, first
        self.batch_size = min(int(batch_size), len(first))
        self.steps_per_epoch = math.ceil(len(first) / self.batch_size)

    def data(self, epoch: int) -> Samples:
        if self._fresh is None or epoch == 0:
            return self._first
        if self._latest[0] != epoch:
            data = self._fresh(epoch)
            if len(data) != len(self._first):
                raise ModelError(
                    f"{data.name} has {len(data)} rows, and the first epoch had "
                    f"{len(self._first)}. Every epoch must have as many."
                )
            self._latest = epoch, data
        return self._latest[1]

    def draw(self, seed: int, epoch: int) -> NDArray[np.int64]:
        generator = np.random.default_rng([self._stage, epoch, seed])
        plan = np.full((2, self.steps_per_epoch * self.batch_size), -1, np.int64)
        plan[0, : len(self._first)] = generator.permutation(len(self._first))
        plan[1] = generator.integers(2**31, size=plan.shape[1])
        return plan.reshape(2, -1, self.batch_size)
