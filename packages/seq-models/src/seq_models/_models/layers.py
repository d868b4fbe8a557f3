"""Dense layers, normalisation and a short causal convolution, each with a run axis."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from seq_models._models.base import Stream
from seq_models._models.cache import Cache
from seq_models._ops.convolution import TAPS, convolved_silu
from seq_models._ops.dense import affine
from seq_models._ops.lookup import select_rows, sum_rows
from seq_models._ops.simd import supports
from seq_models._ops.simd.vectors import LANES


def normal(generator: torch.Generator, std: float, *shape: int) -> nn.Parameter:
    """A parameter [1, *shape] drawn from N(0, std^2)."""
    return nn.Parameter(torch.randn(1, *shape, generator=generator) * std)


class Linear(nn.Module):
    """Xavier-normal weights [R, I, O] and a zero bias."""

    def __init__(
        self, inputs: int, outputs: int, generator: torch.Generator, *, bias: bool = True
    ) -> None:
        super().__init__()
        self.weight = normal(generator, (2 / (inputs + outputs)) ** 0.5, inputs, outputs)
        self.bias = nn.Parameter(torch.zeros(1, outputs)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        return affine(x, self.weight, self.bias)


class LayerNorm(nn.Module):
    """A gain and a shift, folded into the layer that follows instead of applied to every row."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(1, width))
        self.bias = nn.Parameter(torch.zeros(1, width))

    def forward(self, standardized: Tensor, layer: Linear) -> Tensor:
        """layer(standardized * gain + shift)."""
        return affine(standardized, *self.folded(layer.weight, layer.bias))

    def folded(self, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
        """The weight and bias of the layer that follows, with the gain and shift inside them."""
        shift = (self.bias[..., None] * weight).sum(1)
        return self.weight[..., None] * weight, shift if bias is None else shift + bias


class ShortConvolution(nn.Module):
    """Causal and depthwise, with the first weights of `nn.Conv1d` and no bias."""

    def __init__(self, taps: int, width: int, generator: torch.Generator) -> None:
        super().__init__()
        uniform = 2 * torch.rand(1, taps, width, generator=generator) - 1
        self.weight = nn.Parameter(uniform * taps**-0.5)  # tap n weighs the row n back

    def forward(self, x: Stream, positions: Tensor | None, cache: Cache | None) -> Tensor:
        if x.tokens is not None and cache is None:
            return self._of_tokens(x.values, x.tokens, positions)
        rows, back = x.rows(None), self.weight.shape[1] - 1
        past = None if cache is None else cache._get(self, "past")
        padded = F.pad(rows, (0, 0, back, 0)) if past is None else torch.cat([past, rows], dim=2)
        length = rows.shape[2]
        if cache is not None:
            cache._set(self, "past", padded[:, :, length:].clone())
        taps = self.weight.to(rows.dtype)[:, None, None].unbind(3)
        total = rows.new_zeros(())
        for lag, tap in enumerate(taps):
            earlier = padded[:, :, back - lag : back - lag + length]
            total = total.addcmul(select_rows(earlier, positions), tap)
        return total

    def with_silu(self, x: Stream, cache: Cache | None) -> Tensor:
        """SiLU of every row of the convolution."""
        runs, count, width = self.weight.shape
        fits = runs == 1 and count <= TAPS and width % LANES == 0
        if cache is not None or not (fits and supports(x.values)):
            return F.silu(self(x, None, cache))
        taps = self.weight.squeeze(0)
        # Each sequence gets a gradient of the whole table, so that must not be the larger.
        if x.tokens is None or x.values.shape[1] > x.tokens.shape[2]:
            return convolved_silu(x.rows(None).squeeze(0), None, taps)[None]
        return convolved_silu(x.values.squeeze(0), x.tokens[0], taps)[None]

    def _of_tokens(self, table: Tensor, tokens: Tensor, positions: Tensor | None) -> Tensor:
        """Each tap is applied to the table, so that a row is a sum of looked-up rows."""
        taps, vocab = self.weight.shape[1], table.shape[1]
        # The extra, zero row is the token before the first.
        tables = F.pad(self.weight.flip(1)[:, :, None] * table[:, None], (0, 0, 0, 1))
        windows = F.pad(tokens, (taps - 1, 0), value=vocab).unfold(2, taps, 1)
        first = torch.arange(taps, device=tokens.device) * (vocab + 1)
        return sum_rows(tables.flatten(1, 2), select_rows(windows, positions) + first)
