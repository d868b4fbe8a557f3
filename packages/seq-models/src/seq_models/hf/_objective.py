"""How a classifier's progress is judged."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from seq_models._training.objective import Objective
from seq_models.hf._encoder_weights import OneRun
from seq_models.hf._examples import Examples, by_length
from seq_models.hf._packed import Packed
from seq_models.hf._vocabulary import PAD


@dataclass(frozen=True)
class WeightedObjective(Objective):
    """Each validation word counts by its weight."""

    examples: Examples

    @torch.no_grad()
    def validate(self, model: nn.Module) -> tuple[float, float]:
        packed = cast(Packed, model)
        encoder = packed.encoder(OneRun(packed.packing.unpack(packed.vector)))
        logits = torch.empty(len(self.examples.labels), packed.config.num_labels).double()
        for rows, tokens in by_length(self.examples.tokens):
            logits[rows] = encoder(tokens, tokens != PAD).double()
        return self.scores(logits)

    def scores(self, logits: Tensor) -> tuple[float, float]:
        """The loss and the accuracy of the validation words' logits [N, labels]."""
        data = self.examples
        losses = functional.cross_entropy(logits.double(), data.labels, reduction="none")
        # One minus the errors, so that no error gives exactly 1 however the weights round.
        errors = data.weights[logits.argmax(1) != data.labels].sum()
        return float(losses @ data.weights), 1 - float(errors)
