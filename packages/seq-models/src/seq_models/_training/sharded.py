"""The step that takes each run by itself: its batch in shards of like length, a shard to a core.

A CPU gains nothing from wide operators and loses its cache to them. Shards depend on the batch
alone and are summed in order, so a run has the same bits in any group and on any number of cores.
A model that takes whole batches has one shard, and all of torch's threads or a GPU for it.
"""

import math
from collections.abc import Generator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seq_models._base.errors import NotFinite
from seq_models._base.losses import score
from seq_models._base.seeding import derive_seed, seeded
from seq_models._inference.stacked import (
    Alone,
    Stack,
    Table,
    flatten,
    scores,
)
from seq_models._ops.threads import workers
from seq_models._training.group import Group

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
    fused = False

    def steps(self, plan: NDArray[np.int64]) -> Generator[None, None, None]:
        gradients = torch.empty_like(self.optimizer.parameters)
        whole = self.stacks[0].whole_batches
        self.stacks[0].model.train()
        self.log.zero_()
        with nullcontext(map) if whole else workers() as each:
            for log, rows, keys in zip(self.log, *plan, strict=False):
                shards = [s for r in self.live for s in self._split(r, rows[r], keys[r], whole)]
                gradients.zero_()
                try:
                    answers = each(self._differentiate, shards)
                    for shard, (gradient, sums) in zip(shards, answers, strict=True):
                        gradients[shard.run].add_(gradient)
                        log[shard.run].add_(sums)
                except NotFinite:
                    gradients.fill_(math.nan)
                self.descend(gradients)
                yield

    def validate(self, rows: Sequence[int]) -> list[tuple[float, float]]:
        tables = {row: Table([self.lessons[row].validation], self.device) for row in rows}
        try:
            return [scores(self.stacks[row], table)[0] for row, table in tables.items()]
        except NotFinite:  # only a module's own forward raises it, in a group of one
            return [(math.nan, math.nan)]

    def _split(
        self, run: int, rows: NDArray[np.int64], keys: NDArray[np.int64], whole: bool
    ) -> list[_Shard]:
        data, rows = self.data[run], rows[rows >= 0]
        if not len(rows):
            return []
        count = max(1, int((data.targets[rows] >= 0).sum()))
        if whole:
            return [_Shard(run, rows, keys, count)]
        longest_first = np.argsort(-data.needed[rows], kind="stable")
        length = int(data.needed[rows].max())
        per_row = Stack.floats(self.stacks[run].model, length, training=True)
        size = min(max(_SHARD_ROWS, _SHARD_TOKENS // length), max(1, _SHARD_FLOATS // per_row))
        parts = np.array_split(longest_first, math.ceil(len(rows) / size))
        return [_Shard(run, rows[part], keys[part], count) for part in parts]

    def _differentiate(self, shard: _Shard) -> tuple[Tensor, Tensor]:
        stack, keys = self.stacks[shard.run], torch.from_numpy(shard.keys[None])
        tokens, positions, targets = self.data[shard.run].batch(shard.rows, self.device)
        own = isinstance(stack, Alone)  # its dropout draws from the global generators
        with seeded(derive_seed(*shard.keys.tolist()), self.device) if own else nullcontext():
            with self.autocast():
                logits = stack.logits(tokens[None], positions[None], keys)
            loss, hits = (x.sum() for x in score(logits.flatten(1, 2), targets.flatten(0, 1)[None]))
            mean = loss / shard.targets_in_batch
            parts = torch.autograd.grad(mean, stack.parameters, materialize_grads=own)
        dense = [part.to_dense() for part in parts] if own else parts
        return flatten(dense), torch.stack([loss.detach(), hits])
