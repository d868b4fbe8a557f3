"""A network that reads whole words: encode, batch, run.

Shapes: B words of a batch, T tokens, C classes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._base.errors import ExtractionError
from .batching import Batch, Padding, batches_by_length
from .encoding import Encoding, Words
from .inference import device_of, evaluating, tokens_per_batch
from .readout import Readout

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True, kw_only=True)
class Network:
    """`forward` takes tokens [B, T] and lengths [B] to a row for each word, [B, C] or [B]."""

    module: nn.Module
    encoding: Encoding
    forward: Callable[[Tensor, Tensor], Tensor]
    readout: Readout
    padding: Padding | None
    max_tokens: int | None
    vocabulary_size: int | None = None
    columns: Sequence[int] | None = None
    """The outputs of the module's last layer that `forward` keeps, if not all."""

    def run(self, rows: Sequence[Sequence[int]]) -> Iterator[tuple[Batch, Tensor]]:
        """Yield each batch of these token rows with its output. Call it under `evaluating`."""
        import torch

        device = device_of(self.module)
        for batch in batches_by_length(rows, tokens_per_batch(device), self.padding):
            self._check(batch)
            tokens = torch.from_numpy(batch.tokens).to(device)
            yield batch, self.forward(tokens, torch.from_numpy(batch.lengths))

    def scores(self, words: Words) -> Tensor:
        """The outputs [words, C], in the words' order."""
        import torch

        with evaluating(self.module):
            batches, outputs = zip(*self.run(self.encoding(words)), strict=True)
        order = np.concatenate([batch.index for batch in batches]).argsort()
        return torch.cat([rows.reshape(len(rows), -1) for rows in outputs])[order]

    def _check(self, batch: Batch) -> None:
        if self.max_tokens is not None and batch.lengths[0] > self.max_tokens:
            raise ExtractionError(
                f"A word encodes to {batch.lengths[0]} tokens, and the model takes "
                f"{self.max_tokens} at most. Keep to the length that longest_word gives."
            )
        if self.vocabulary_size is not None:
            foreign = batch.tokens[(batch.tokens < 0) | (batch.tokens >= self.vocabulary_size)]
            if foreign.size:
                raise ExtractionError(
                    f"The token id {foreign[0]} is not among the model's {self.vocabulary_size}. "
                    "Give the tokenizer or encoding that the model was trained with."
                )
