"""AdamW over a model's weights, packed so that an update costs the same few calls for any model."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from seq_models.hf._settings import ClassifierTraining


class PackedAdamW:
    """A copy of a model's weights as one vector, matrices first, with its two moments."""

    def __init__(self, model: nn.Module, settings: ClassifierTraining, total_steps: int) -> None:
        named = sorted(model.named_parameters(), key=lambda item: (-item[1].ndim, item[0]))
        self._shapes = {name: weight.shape for name, weight in named}
        self._sizes = [weight.numel() for _, weight in named]
        self._decayed = sum(weight.numel() for _, weight in named if weight.ndim > 1)
        self._settings = settings
        self._total_steps = total_steps
        self.vector = torch.cat([weight.detach().flatten() for _, weight in named])
        self.state = {
            "weights": self.vector,
            "mean": torch.zeros_like(self.vector),
            "square": torch.zeros_like(self.vector),
        }
        # Leaves that share the vector's memory, so an update needs no copy back.
        self.weights = {
            name: view.detach().requires_grad_() for name, view in self.unpack(self.vector).items()
        }

    def unpack(self, vector: Tensor) -> Mapping[str, Tensor]:
        """Views of a packed vector, under the model's own names."""
        parts = zip(self._shapes.items(), vector.split_with_sizes(self._sizes), strict=True)
        return {name: part.view(shape) for (name, shape), part in parts}

    def update(self, loss: Tensor, step: int) -> None:
        """Descend a loss computed from `weights`, after `step` earlier updates."""
        parts = torch.autograd.grad(loss, list(self.weights.values()))
        gradient = torch.cat([part.reshape(-1) for part in parts])
        if self._settings.clip is not None:
            gradient *= (self._settings.clip / (gradient.norm() + 1e-6)).clamp(max=1)
        rate = self._rate(step)
        self.vector[: self._decayed] *= 1 - rate * self._settings.weight_decay
        adamw(
            [self.vector],
            [gradient],
            [self.state["mean"]],
            [self.state["square"]],
            [],
            [gradient.new_tensor(step)],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )

    def _rate(self, step: int) -> float:
        warmup = self._settings.warmup_steps
        if step < warmup:
            return self._settings.lr * step / warmup
        return self._settings.lr * (self._total_steps - step) / (self._total_steps - warmup)
