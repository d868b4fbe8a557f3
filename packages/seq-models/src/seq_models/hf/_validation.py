"""Validating the classifiers of a group in one pass, each on its own words."""

from collections.abc import Sequence

import numpy as np
import torch

from seq_models._ops import streams
from seq_models.hf._encoder import Encoder
from seq_models.hf._objective import WeightedObjective
from seq_models.hf._vocabulary import PAD
from seq_models.hf._word_table import WordTable

# Without gradients, this many training batches take about the memory of one step.
_BATCHES = 4
# Small batches are made up to this many words of all runs. The most is a limit of CUDA's grids.
_LEAST_WORDS, _MOST_WORDS = 1024, 65_535


class Validation:
    """It is always in the weights' own precision, so its figures are those of the saved model."""

    def __init__(
        self, objectives: Sequence[WeightedObjective], batch_size: int, device: torch.device
    ) -> None:
        self._objectives, self._device = objectives, device
        data = [objective.validation for objective in objectives]
        self._words = WordTable(data, device)
        # Shortest first, so that a batch has little padding.
        self._orders = [np.argsort(own.needed, kind="stable") for own in data]
        most = max(map(len, data))
        at_once = np.clip(_BATCHES * batch_size * len(data), _LEAST_WORDS, _MOST_WORDS)
        size = int(np.clip(at_once // len(data), 1, most))
        rows = np.full((len(data), -(-most // size) * size), -1)
        for run, order in enumerate(self._orders):
            rows[run, -len(order) :] = self._words.rows(run, order)
        batches = rows.reshape(len(data), -1, size).swapaxes(0, 1)
        self._widths = self._words.widths(batches)
        self._batches = torch.from_numpy(batches.copy()).to(device)

    @torch.no_grad()
    def scores(self, encoder: Encoder, runs: Sequence[int]) -> list[tuple[float, float]]:
        """The loss and the accuracy of these runs of the encoder."""
        parts = []
        for rows, width in zip(self._batches, self._widths, strict=True):
            tokens, _ = self._words.batch(rows, width)
            parts.append(encoder(tokens, tokens != PAD).view(*rows.shape, -1))
        on_device = torch.cat(parts, dim=1)
        streams.wait(self._device)
        logits, scores = on_device.cpu(), []
        for run in runs:
            order = self._orders[run]
            scores.append(self._objectives[run].scores(logits[run, -len(order) :][order.argsort()]))
        return scores
