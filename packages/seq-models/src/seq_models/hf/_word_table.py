"""The words of several runs in one table on the device, from which a step picks its batches."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seq_models._base.data import Samples
from seq_models.hf._vocabulary import CLS, PAD

# Widths are rounded up to this, because each width is a graph of its own.
_BUCKET = 16


class WordTable:
    """Each run's rows in turn, then a blank one without a label: the row -1 that pads a batch."""

    def __init__(self, of_runs: Sequence[Samples], device: torch.device) -> None:
        self._starts = np.cumsum([0, *map(len, of_runs)])
        self._lengths = np.concatenate([*(data.needed for data in of_runs), [1]])
        tokens = np.full((len(self._lengths), self._lengths.max()), PAD, np.int32)
        for start, data in zip(self._starts, of_runs, strict=False):
            tokens[start : start + len(data), : data.tokens.shape[1]] = data.tokens
        tokens[-1, 0] = CLS  # attention needs one key
        labels = np.concatenate([*(data.targets[:, 0] for data in of_runs), [-1]])
        self._tokens, self._labels = (torch.from_numpy(a).to(device) for a in (tokens, labels))

    def rows(self, run: int, own: NDArray[np.int64]) -> NDArray[np.int64]:
        """The table's numbers for a run's own rows. -1 stays."""
        return np.where(own < 0, -1, own + self._starts[run])

    def widths(self, batches: NDArray[np.int64]) -> list[int]:
        """The tokens that each of some batches [count, R, B] takes."""
        needed = self._lengths[batches].max(axis=(1, 2))
        rounded = np.minimum(-(-needed // _BUCKET) * _BUCKET, self._tokens.shape[1])
        return [int(width) for width in rounded]

    def batch(self, rows: Tensor, width: int) -> tuple[Tensor, Tensor]:
        """Rows [R, B] -> tokens [R B, width] and labels [R, B]."""
        return self._tokens[:, :width][rows.flatten()].long(), self._labels[rows]
