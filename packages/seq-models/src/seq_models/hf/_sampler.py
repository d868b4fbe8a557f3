"""Which words a classifier sees at each step."""

import math

import numpy as np
from numpy.typing import NDArray

from seq_models._base.data import Samples
from seq_models.hf._examples import Examples

# Words are sorted by length within pools of this many batches. That removes most padding, yet a
# batch still mixes neighbouring lengths.
_POOL = 4


class ByWeight:
    """Each word comes as often as it weighs, in batches of like length.

    Repeating a heavy word has the expected gradient of scaling its loss, with less variance, and
    clipping cannot undo it.
    """

    def __init__(self, examples: Examples, words: int, batch_size: int) -> None:
        self._data, self._weights = examples.samples("train"), examples.weights.numpy()
        self.words, self.batch_size = words, min(batch_size, words)
        self.steps_per_epoch = math.ceil(words / batch_size)

    def data(self, epoch: int) -> Samples:
        return self._data

    def draw(self, seed: int, epoch: int) -> NDArray[np.int64]:
        rng = np.random.default_rng([seed, epoch])
        keys = np.random.default_rng(rng.integers(2**63))
        order = self._resample(rng)
        pools = np.arange(self.words) // (_POOL * self.batch_size)
        rows = np.full((self.steps_per_epoch, self.batch_size), -1)
        rows.flat[: self.words] = order[np.lexsort((self._data.needed[order], pools))]
        return np.stack([rows[rng.permutation(len(rows))], keys.integers(2**63, size=rows.shape)])

    def sizes(self, seed: int, epoch: int) -> NDArray[np.int64]:
        """The words in each batch of an epoch."""
        if self.words % self.batch_size == 0:
            return np.full(self.steps_per_epoch, self.batch_size)
        return np.asarray((self.draw(seed, epoch)[0] >= 0).sum(axis=1))

    def _resample(self, rng: np.random.Generator) -> NDArray[np.intp]:
        """Systematic resampling: row i comes words * weights[i] times, rounded up or down."""
        order = rng.permutation(np.flatnonzero(self._weights))
        marks = (np.arange(self.words) + rng.random()) / self.words
        bounds = self._weights[order].cumsum()[:-1]
        return rng.permutation(order[np.searchsorted(bounds, marks, "right")])
