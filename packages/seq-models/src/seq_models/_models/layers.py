"""Dense layers with a run axis."""

import torch
from torch import Tensor, nn

from seq_models._ops.dense import affine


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
