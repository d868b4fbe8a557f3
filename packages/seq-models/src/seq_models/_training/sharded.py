"""The CPU's step: each run's batch in shards of like length, a shard to a core.

A CPU gains nothing from wide operators and loses its cache to them. Shards depend on the batch
alone and are summed in order, so a run has the same bits in any group and on any number of cores.
"""

import math
from collections.abc import Generator, Sequence
from typing import NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seq_models._models.base import Pass, RunModel
from seq_models._ops.adamw import adamw
from seq_models._ops.threads import workers
from seq_models._training.group import Group
from seq_models._training.lesson import Lesson
from seq_models._training.state import RunState, flatten

# More rows spread Python's overhead; fewer give less padding and work for more cores.
_SHARD_ROWS = 12
_SHARD_TOKENS = 1536  # it takes more short rows to spread that overhead
_SHARD_FLOATS = 1 << 26


class _Shard(NamedTuple):
    run: int
    rows: NDArray[np.int64]
    keys: NDArray[np.int64]
    targets_in_batch: int


class ShardedGroup(Group):
    """Built-in models on the CPU."""

    def __init__(self, states: Sequence[RunState], lesson: Lesson, precision: str) -> None:
        super().__init__(states, lesson, precision)
        rows = torch.split(self.optimizer.parameters, 1)
        self._models = [
            cast(RunModel, state.model)._viewing(row)
            for state, row in zip(states, rows, strict=True)
        ]
        self._parameters = [list(model.parameters()) for model in self._models]

    def steps(self, plan: NDArray[np.int64]) -> Generator[None, None, None]:
        gradients = torch.empty_like(self.optimizer.parameters)
        self.log.zero_()
        with workers() as pool:
            for log, rows, keys in zip(self.log, *plan, strict=False):
                active = self.optimizer.active.nonzero()[:, 0].tolist()
                shards = [s for run in active for s in self._split(run, rows[run], keys[run])]
                gradients.zero_()
                answers = pool.map(self._differentiate, shards)
                for shard, (gradient, sums) in zip(shards, answers, strict=True):
                    gradients[shard.run].add_(gradient)
                    log[shard.run].add_(sums)
                adamw(self.optimizer, gradients, self.settings)
                yield

    def _split(self, run: int, rows: NDArray[np.int64], keys: NDArray[np.int64]) -> list[_Shard]:
        data = self.data
        rows, keys = rows[rows >= 0], keys[rows >= 0]
        longest_first = np.argsort(-data.needed[rows], kind="stable")
        length = int(data.needed[rows].max())
        per_row = length * self._models[run]._floats_per_token(length, training=True)
        size = min(max(_SHARD_ROWS, _SHARD_TOKENS // length), max(1, _SHARD_FLOATS // per_row))
        count = max(1, int((data.targets[rows] >= 0).sum()))
        parts = np.array_split(longest_first, math.ceil(len(rows) / size))
        return [_Shard(run, rows[part], keys[part], count) for part in parts]

    @torch.enable_grad()
    def _differentiate(self, shard: _Shard) -> tuple[Tensor, Tensor]:
        model = self._models[shard.run]
        tokens, positions, targets = self.data.batch(shard.rows, self.device)
        this = Pass.training(model, torch.from_numpy(shard.keys)[None])
        logits = model._logits(tokens[None], positions.clamp(min=0)[None], this)
        sums = self.lesson.objective.sums(logits, targets[None])[0]
        loss = sums[0] / shard.targets_in_batch
        return flatten(torch.autograd.grad(loss, self._parameters[shard.run])), sums.detach()
