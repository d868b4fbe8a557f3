"""The decoder's block, what it asks of a mixer, and the n-gram heads that work beside one."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from seq_models._base.errors import ModelError
from seq_models._models.base import Pass, StateShapes, Stream
from seq_models._models.layers import LayerNorm, Linear
from seq_models._ops.ngrams import ngram_means
from seq_models._ops.standardize import standardize


class Mixer(nn.Module):
    """Carries information from earlier rows to later ones. It normalises its own input."""

    name: ClassVar[str]  # under which a block keeps it, and so its weights are stored

    def forward(self, x: Stream, positions: Tensor | None, this: Pass) -> Tensor:
        """What to add to the rows at these positions, [R, B, Q, C]. None means all."""
        raise NotImplementedError

    def whole_block(
        self, x: Stream, positions: Tensor | None, this: Pass, block: "Block"
    ) -> Tensor | None:
        """The rows that leave the block, if a kernel does this mixer and the MLP together."""
        return None

    def state_shapes(self) -> StateShapes:
        """What it keeps in a `Cache`, if that has a fixed size."""
        raise ModelError(
            "Attention, n-gram heads and a mixer of your own read the whole sequence, so this "
            "model has no state of fixed size. Read it in pieces with a Cache."
        )

    def floats_per_token(self, length: int, *, training: bool) -> int:
        """Roughly, and from above, the activations that it keeps alive for a token."""
        raise NotImplementedError

    def floats_cached_per_token(self) -> int:
        """What a `Cache` may come to hold for a token, with room to double."""
        return 0


class WithNgramHeads(Mixer):
    """A mixer, plus a linear map of the mean rows that followed the last 1, 2, ... tokens before.

    These are the heads of Akyürek et al. 2024. A mean of one row looks like a mean of many equal
    rows, so each also reports 1 / (1 + its number of occurrences).
    """

    name = "mixers"

    def __init__(self, main: Mixer, width: int, orders: int, generator: torch.Generator) -> None:
        super().__init__()
        self.main, self.width, self.orders = main, width, orders
        self.means = Linear(orders * width, width, generator, bias=False)
        self.rarities = Linear(orders, width, generator, bias=False)

    def forward(self, x: Stream, positions: Tensor | None, this: Pass) -> Tensor:
        rows = Stream(standardize(x.values), x.tokens).rows(None)
        tokens, ends = this.tokens, positions
        assert tokens is not None
        if (cache := this.cache) is not None:
            new = torch.arange(tokens.shape[2], device=tokens.device).expand_as(tokens)
            ends = cache.length + (new if positions is None else positions)
            rows = cache._append(self, "rows", rows[:, :, :, None])[:, :, :, 0]
            tokens = cache._append(self, "tokens", tokens[..., None, None])[..., 0, 0]
        means, counts = ngram_means(rows, tokens, self.orders, ends)
        heads = self.means(means.flatten(3)) + self.rarities(1 / (1 + counts.to(means.dtype)))
        out: Tensor = self.main(x, positions, this) + heads
        return out

    def floats_per_token(self, length: int, *, training: bool) -> int:
        own = self.width * (3 * self.orders + 8)
        return own + self.main.floats_per_token(length, training=training)

    def floats_cached_per_token(self) -> int:
        return self.width * (3 * self.orders + 11)  # with the means of all rows


class Block(nn.Module):
    """A mixer, then an MLP, each added to the stream. `site` numbers the MLP's dropout."""

    def __init__(
        self, mixer: Mixer, width: int, mlp_width: int, site: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.site, self.mixer_name = site, mixer.name
        self.add_module(mixer.name, mixer)
        self.norm = LayerNorm(width)
        self.up = Linear(width, mlp_width, generator)
        self.down = Linear(mlp_width, width, generator)

    def forward(self, stream: Stream, positions: Tensor | None, this: Pass) -> Stream:
        mixer: Mixer = getattr(self, self.mixer_name)
        if (rows := mixer.whole_block(stream, positions, this, self)) is not None:
            return Stream(rows)
        x = stream.rows(positions) + mixer(stream, positions, this)
        hidden = F.gelu(self.norm(standardize(x), self.up))
        return Stream(x + this.drop(self.site, self.down(hidden), positions))
