"""The step of any other module: one run, whole batches, and the module's own forward."""

from collections.abc import Generator

import numpy as np
import torch
from numpy.typing import NDArray

from seq_models._base.losses import is_scored
from seq_models._base.seeding import derive_seed, seeded
from seq_models._models.modules import logits_at
from seq_models._ops.adamw import adamw
from seq_models._training.group import Group
from seq_models._training.state import flatten, trained_parameters, unflatten


class UnfusedGroup(Group):
    """A group of one. The global generators are seeded anew at each step, for its dropout."""

    def steps(self, plan: NDArray[np.int64]) -> Generator[None, None, None]:
        (state,) = self.states
        model = state.model.train()
        parameters = trained_parameters(model)
        for log, rows, keys in zip(self.log, *plan[:, :, 0], strict=False):
            tokens, positions, targets = self.data.batch(rows[rows >= 0], self.device)
            with seeded(derive_seed(*keys.tolist()), self.device):
                with self.autocast():
                    logits = logits_at(model, tokens, positions)
                sums = self.lesson.objective.sums(logits[None].float(), targets[None])
                loss = sums[0, 0] / is_scored(targets).sum().clamp(min=1)
                gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
            adamw(self.optimizer, flatten([g.to_dense() for g in gradients])[None], self.settings)
            unflatten(self.optimizer.parameters[0], parameters)
            log.copy_(sums.detach())
            yield
