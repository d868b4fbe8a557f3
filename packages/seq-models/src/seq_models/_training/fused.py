"""The GPU's step: all runs in one forward pass, in static shapes and with no host sync."""

from collections.abc import Generator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from seq_models._base.data import Samples
from seq_models._base.losses import is_scored, score
from seq_models._inference.stacked import Table, own_mixers, scores
from seq_models._ops.backend import note_backend
from seq_models._training.group import Group
from seq_models._training.replay import GraphReplay
from seq_models._training.state import RunState


class FusedGroup(Group):
    """It runs on any device; `replay` matters on CUDA only."""

    fused = True
    # An eager step and a capture of each width, and perhaps the timing of backends at a new size.
    regroup_steps = 100

    def __init__(
        self,
        states: Sequence[RunState],
        device: torch.device,
        precision: str,
        *,
        replay: bool = True,
    ) -> None:
        super().__init__(states, device, precision)
        (self.stack,) = self.stacks
        self._table = Table(self.data, device)
        self._validation = Table([lesson.validation for lesson in self.lessons], device)
        self._cursor = torch.zeros(1, dtype=torch.int64, device=device)
        self._plan = self._cursor.new_zeros(2, len(self.log), len(states), self.batch_size)
        self._replay = GraphReplay(device, enabled=replay)

    def load(self, data: list[Samples]) -> bool:
        return self._table.load(data) and super().load(data)

    def validate(self, rows: Sequence[int]) -> list[tuple[float, float]]:
        with self.autocast():
            found = scores(self.stack, self._validation)
        return [found[row] for row in rows]

    def close(self) -> None:
        self._replay.close()

    def steps(self, plan: NDArray[np.int64]) -> Generator[None, None, None]:
        rows, bucket, longest = self._table.rows(plan[0]), self.stack.bucket, self._table.longest
        if own_mixers(self.stack.model):  # it sees the padding, which its mates must not change
            bucket = longest = int(self._table.needed.max())
        needed = self._table.needed[rows].max(axis=(1, 2))
        self._plan[:, : len(rows)].copy_(torch.from_numpy(np.stack([rows, plan[1]])))
        self._cursor.zero_()
        for width in np.minimum(-(-needed // bucket) * bucket, longest).tolist():
            if self.stack.capturable:
                self._replay(self.step, width)
            else:
                note_backend("step", "eager")
                self.step(width)
            yield

    def step(self, width: int) -> None:
        """Take the step at the cursor on the first `width` tokens. All changes are in place."""
        rows, keys = self._plan.index_select(1, self._cursor)[:, 0]
        tokens, positions, targets = self._table.batch(rows, width)
        with self.autocast():
            logits = self.stack.logits(tokens, positions, keys)
        losses, hits = (x.sum(dim=1) for x in score(logits.flatten(1, 2), targets.flatten(1, 2)))
        loss = (losses / is_scored(targets).sum(dim=(1, 2)).clamp(min=1)).sum()
        gradients = torch.autograd.grad(loss, self.stack.parameters, materialize_grads=True)
        self.descend(torch.cat([gradient.reshape(len(rows), -1) for gradient in gradients], dim=1))
        self.log.index_copy_(0, self._cursor, torch.stack([losses.detach(), hits], dim=1)[None])
        self._cursor.add_(1)
