"""N-gram heads (Akyürek et al. 2024), which work beside a block's own mixer."""

import torch
from torch import Tensor

from seq_models._models.base import Pass, Stream
from seq_models._models.block import Mixer
from seq_models._models.cache import Cache
from seq_models._models.layers import Linear
from seq_models._ops.ngrams import ngram_means
from seq_models._ops.standardize import standardize


class WithNgramHeads(Mixer):
    """A mixer, plus a linear map of the mean rows that followed the last 1, 2, ... tokens before.

    A mean of one row looks like a mean of many equal rows, so each head also reports
    1 / (1 + its number of occurrences).
    """

    name = "mixers"

    def __init__(self, main: Mixer, width: int, orders: int, generator: torch.Generator) -> None:
        super().__init__()
        self.main, self.orders = main, orders
        self.means = Linear(orders * width, width, generator, bias=False)
        self.rarities = Linear(orders, width, generator, bias=False)

    def forward(self, x: Stream, positions: Tensor | None, this: Pass) -> Tensor:
        rows = Stream(standardize(x.values), x.tokens).rows(None)
        tokens, ends = this.tokens, positions
        assert tokens is not None
        if this.cache is not None:
            rows, tokens, ends = self._with_past(rows, tokens, positions, this.cache)
        means, counts = ngram_means(rows, tokens, self.orders, ends)
        heads = self.means(means.flatten(3)) + self.rarities(1 / (1 + counts.to(means.dtype)))
        out: Tensor = self.main(x, positions, this) + heads
        return out

    def _with_past(
        self, rows: Tensor, tokens: Tensor, positions: Tensor | None, cache: Cache
    ) -> tuple[Tensor, Tensor, Tensor]:
        if positions is None:
            positions = torch.arange(tokens.shape[2], device=tokens.device).expand_as(tokens)
        rows = cache._append(self, "rows", rows[:, :, :, None])[:, :, :, 0]
        tokens = cache._append(self, "tokens", tokens[..., None, None])[..., 0, 0]
        return rows, tokens, positions + cache.length
