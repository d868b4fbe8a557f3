"""The one block of every residual model, and what it asks of a sequence mixer."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from seq_models._models.base import Pass, Stream
from seq_models._models.layers import LayerNorm, Linear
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


class Block(nn.Module):
    """A mixer, then an MLP, each added to the stream. `site` numbers the MLP's dropout."""

    def __init__(
        self, mixer: Mixer, width: int, mlp_width: int, site: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.site, self._mixer_name = site, mixer.name
        self.add_module(mixer.name, mixer)
        self.norm = LayerNorm(width)
        self.up = Linear(width, mlp_width, generator)
        self.down = Linear(mlp_width, width, generator)

    def forward(self, stream: Stream, positions: Tensor | None, this: Pass) -> Stream:
        mixer: Mixer = getattr(self, self._mixer_name)
        if (rows := mixer.whole_block(stream, positions, this, self)) is not None:
            return Stream(rows)
        x = stream.rows(positions) + mixer(stream, positions, this)
        hidden = F.gelu(self.norm(standardize(x), self.up))
        return Stream(x + this.drop(self.site, self.down(hidden), positions))
