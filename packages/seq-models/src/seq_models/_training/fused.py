"""The GPU's step: all runs in one forward pass, in static shapes and with no host sync."""

from collections.abc import Generator, Sequence
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seq_models._base.data import Samples
from seq_models._base.losses import is_scored
from seq_models._models.base import Pass, RunModel
from seq_models._ops.adamw import adamw
from seq_models._training.group import Group
from seq_models._training.lesson import Lesson
from seq_models._training.replay import GraphReplay
from seq_models._training.state import RunState

# Widths are rounded up to this, because each width is a graph of its own.
_BUCKET = 64


class FusedGroup(Group):
    """Built-in models of one config. It runs on any device; `replay` matters on CUDA only."""

    # An eager step and a capture of each width, and perhaps the timing of backends at a new size.
    regroup_steps = 100

    def __init__(
        self, states: Sequence[RunState], lesson: Lesson, precision: str, *, replay: bool = True
    ) -> None:
        super().__init__(states, lesson, precision)
        self._model = cast(RunModel, states[0].model)._viewing(self.optimizer.parameters)
        self._longest, queries = int(self.data.needed.max()), self.data.positions.shape[1]
        self._arrays = [part.to(self.device) for part in self._padded(self.data, queries)]
        self._cursor = torch.zeros(1, dtype=torch.int64, device=self.device)
        self._plan = self._cursor.new_zeros(
            2, len(self.log), len(states), lesson.sampler.batch_size
        )
        self._replay = GraphReplay(self.device, enabled=replay)

    def _padded(self, data: Samples, queries: int) -> list[Tensor]:
        """Tokens, positions and targets, with a blank last row: the -1 that pads a short batch."""

        def pad(array: NDArray[Any], columns: int, blank: int) -> Tensor:
            shape = (len(array) + 1, columns, *array.shape[2:])
            padded = np.full(shape, blank, np.int32 if array.ndim == 2 else np.float32)
            padded[:-1, : array.shape[1]] = array[:, :columns]
            return torch.from_numpy(padded)

        targets = (data.targets, -1) if data.distributions is None else (data.distributions, 0)
        return [
            pad(data.tokens, self._longest, 0),
            pad(data.positions, queries, 0).clamp_(min=0),
            pad(targets[0], queries, targets[1]),
        ]

    def load(self, data: Samples) -> bool:
        """Data that is no wider than the first goes into the tensors that the graphs read."""
        _, positions, targets = self._arrays
        classes = () if data.distributions is None else data.distributions.shape[2:]
        if (
            data.needed.max() > self._longest
            or data.positions.shape[1] > positions.shape[1]
            or classes != targets.shape[2:]
        ):
            return False
        for old, new in zip(self._arrays, self._padded(data, positions.shape[1]), strict=True):
            old.copy_(new)
        return super().load(data)

    def validate(self, rows: Sequence[int]) -> list[tuple[float, float]]:
        model = self._model
        if len(rows) < len(self.states):
            one = cast(RunModel, self.states[rows[0]].model)
            model = one._viewing(self.optimizer.parameters[list(rows)])
        with self.autocast():
            return self.lesson.objective.validate_stacked(model)

    def close(self) -> None:
        self._replay.close()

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
        tokens, positions, targets = self._arrays
        tokens, positions = tokens[:, :width][rows].long(), positions[rows].long()
        targets = targets[rows]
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
