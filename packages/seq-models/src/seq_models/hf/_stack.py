"""The weights and the optimizer of several classifiers, as the rows of one buffer [R, P]."""

import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor

from seq_models._ops.adamw import adamw
from seq_models._ops.adamw.reference import AdamWSettings, AdamWState
from seq_models._training.state import RunState
from seq_models.hf._encoder_weights import ManyRuns
from seq_models.hf._packed import Packed, Packing


class Stack:
    """Classifiers that differ at most in the lengths of their token and position tables.

    A shorter table is filled up with zeros, which no word reads, and so get no gradient.
    """

    def __init__(self, states: Sequence[RunState], device: torch.device) -> None:
        self._states = list(states)
        self._models = models = [cast(Packed, state.model) for state in states]
        packing = Packing.widest([model.packing for model in models])
        self._places = [model.packing.places_in(packing) for model in models]
        rows = torch.zeros(3, len(states), packing.size, dtype=models[0].working_dtype)
        for row, (state, model, places) in enumerate(
            zip(states, models, self._places, strict=True)
        ):
            rows[0, row, places] = model.vector.detach().to(rows)
            if state.moments is not None:
                rows[1:, row, places] = state.moments.to(rows)
        # Tensors of their own: the kernels are compiled for aligned ones.
        parameters, mean, square = (part.to(device, copy=True) for part in rows)
        steps = torch.tensor([state.steps for state in states], device=device)
        active = torch.ones_like(steps, dtype=torch.bool)
        self.optimizer = AdamWState(parameters, mean, square, steps, active)
        self._decay = parameters.new_tensor([state.run.weight_decay for state in states])
        self._no_decay = torch.zeros_like(self._decay)
        self._clip = parameters.new_tensor([state.run.clip_norm or math.inf for state in states])
        self._matrices = parameters[:, : packing.in_matrices]
        self.encoder = models[0].encoder(ManyRuns(packing.leaves(parameters)))

    def descend(self, loss: Tensor, rates: Tensor) -> None:
        """One step of AdamW at rates [R], in place. Weight decay spares biases and layer norms."""
        parts = torch.autograd.grad(loss, list(self.encoder.weights.named.values()))
        gradients = torch.cat([part.flatten(1) for part in parts], dim=1)
        self._matrices.mul_((1 - self._decay * rates)[:, None])
        adamw(self.optimizer, gradients, AdamWSettings(rates, self._no_decay, self._clip))

    @torch.no_grad()
    def hand_over(self, rows: Sequence[int]) -> None:
        """Give these runs their weights and moments. It takes no device memory."""
        parameters, mean, square = (part.cpu() for part in self.optimizer[:3])
        for row in rows:
            places = self._places[row]
            self._models[row].vector.copy_(parameters[row, places])
            self._states[row].moments = torch.stack([mean[row, places], square[row, places]])
