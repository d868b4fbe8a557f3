"""The GPU's step: all runs in one forward pass, in static shapes and with no host sync."""

from collections.abc import Generator, Sequence
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seq_models._base.losses import is_scored
from seq_models._models.base import Pass, RunModel
from seq_models._ops.adamw.dispatch import adamw
from seq_models._training.group import Group
from seq_models._training.lesson import Lesson
from seq_models._training.replay import GraphReplay
from seq_models._training.state import RunState

# Widths are rounded up to this, because each width is a graph of its own.
_BUCKET = 64
# The rest of the free memory is for validation and for the allocator's fragments.
_USABLE_MEMORY = 0.7
# Parameters, two moments, gradients and their flat copy, and the run's own copy of the first three.
_COPIES_OF_PARAMETERS = 8


def runs_that_fit(model: RunModel, lessons: Sequence[Lesson], free_bytes: int) -> int:
    """How many runs of this model one group may hold: at least one."""
    lengths = [int(lesson.sampler.data(0).needed.max()) for lesson in lessons]
    # Twice: a graph's pool, and the eager step that precedes the capture of another width.
    activations = 2 * max(
        lesson.sampler.batch_size * length * model._floats_per_token(length, training=True)
        for lesson, length in zip(lessons, lengths, strict=True)
    )
    parameters = _COPIES_OF_PARAMETERS * sum(p.numel() for p in model.parameters())
    return max(1, int(_USABLE_MEMORY * free_bytes) // (4 * (activations + parameters)))


class FusedGroup(Group):
    """Built-in models of one config. It runs on any device; `replay` matters on CUDA only."""

    def __init__(
        self, states: Sequence[RunState], lesson: Lesson, precision: str, *, replay: bool = True
    ) -> None:
        super().__init__(states, lesson, precision)
        self._model = cast(RunModel, states[0].model)._viewing(self.optimizer.parameters)
        data = self.data
        self._longest = int(data.needed.max())
        self._tokens = self._upload(data.tokens[:, : self._longest], 0)
        self._positions = self._upload(data.positions, 0).clamp(min=0)
        self._targets = self._upload(data.targets, -1)
        if data.distributions is not None:
            padded = np.pad(data.distributions, ((0, 1), (0, 0), (0, 0)))
            self._targets = torch.from_numpy(padded).to(self.device)
        self._cursor = torch.zeros(1, dtype=torch.int64, device=self.device)
        self._plan = self._cursor.new_zeros(
            2, len(self.log), len(states), lesson.sampler.batch_size
        )
        self._replay = GraphReplay(self.device, enabled=replay)

    def _upload(self, array: NDArray[np.integer], blank: int) -> Tensor:
        """The rows, then a blank one: the row -1 that pads a short batch."""
        rows = np.pad(array.astype(np.int32), ((0, 1), (0, 0)), constant_values=blank)
        return torch.from_numpy(rows).to(self.device)

    def steps(self, plan: NDArray[np.int64]) -> Generator[None, None, None]:
        needed = np.append(self.data.needed, 1)[plan[0]].max(axis=(1, 2))
        widths = np.minimum(-(-needed // _BUCKET) * _BUCKET, self._longest)
        self._plan[:, : plan.shape[1]].copy_(torch.from_numpy(plan))
        self._cursor.zero_()
        for width in widths.tolist():
            self._replay(self.step, width)
            yield

    def step(self, width: int) -> None:
        """Take the step at the cursor on the first `width` tokens. All changes are in place."""
        rows, keys = self._plan.index_select(1, self._cursor)[:, 0]
        tokens = self._tokens[:, :width][rows].long()
        positions, targets = self._positions[rows].long(), self._targets[rows]
        targets = targets if targets.is_floating_point() else targets.long()
        with self.autocast():
            logits = self._model._logits(tokens, positions, Pass.training(self._model, keys))
        sums = self.lesson.objective.sums(logits, targets)
        loss = (sums[:, 0] / is_scored(targets).sum(dim=(1, 2)).clamp(min=1)).sum()
        gradients = torch.autograd.grad(loss, list(self._model.parameters()))
        flat = torch.cat([gradient.flatten(1) for gradient in gradients], dim=1)
        adamw(self.optimizer, flat, self.settings)
        self.log.index_copy_(0, self._cursor, sums.detach()[None])
        self._cursor.add_(1)
