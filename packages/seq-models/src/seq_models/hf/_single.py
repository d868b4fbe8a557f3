"""The CPU's step: one classifier, and each batch at its own width.

A CPU's time goes to the words, padding included, so classifiers gain little from sharing a step.
Alone, each has the same bits whatever else is trained.
"""

from collections.abc import Generator, Sequence
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from seq_models._ops.adamw import adamw
from seq_models._training.group import Group
from seq_models._training.lesson import Lesson
from seq_models._training.state import RunState
from seq_models.hf._encoder_weights import OneRun
from seq_models.hf._packed import Packed
from seq_models.hf._vocabulary import PAD


class SingleClassifier(Group):
    """Its weight decay spares biases and layer norms."""

    def __init__(self, states: Sequence[RunState], lesson: Lesson) -> None:
        packed = cast(Packed, states[0].model)
        self.dtype = packed.working_dtype
        super().__init__(states, lesson, "float32")
        vector = self.optimizer.parameters[0]
        self._matrices = vector[: packed.packing.in_matrices]
        self.settings.weight_decay.zero_()
        self._noise = torch.Generator()
        self._encoder = packed.encoder(OneRun(packed.packing.leaves(vector)))

    def steps(self, plan: NDArray[np.int64]) -> Generator[None, None, None]:
        weights, decay = list(self._encoder.weights.named.values()), self.states[0].run.weight_decay
        for log, rows, keys in zip(self.log, *plan[:, :, 0], strict=False):
            tokens, _, targets = self.data.batch(rows[rows >= 0], self.device)
            logits = self._encoder(tokens, tokens != PAD, self._noise.manual_seed(int(keys[0])))
            with torch.no_grad():
                log.copy_(self.lesson.objective.sums(logits[None, :, None], targets[None]))
            # The same loss, as one node of the graph: a step this small is mostly overhead.
            parts = torch.autograd.grad(functional.cross_entropy(logits, targets[:, 0]), weights)
            self._matrices.mul_(1 - decay * self.settings.learning_rate)
            adamw(self.optimizer, torch.cat([p.reshape(-1) for p in parts])[None], self.settings)
            yield
