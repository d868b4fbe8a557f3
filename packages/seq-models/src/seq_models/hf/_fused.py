"""The GPU's step: many classifiers in one forward pass, in static shapes and with no host sync.

Each has its own words, schedule and number of steps. In a round each takes its own next epoch, one
with a shorter epoch idles until the longest ends, and then all are validated together.
"""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray

from seq_models._base.stopwatch import Stopwatch
from seq_models._ops import streams
from seq_models._training.fused import FusedGroup
from seq_models._training.group import STEPS_BETWEEN_WAITS
from seq_models._training.lesson import Lesson
from seq_models._training.replay import GraphReplay
from seq_models._training.schedule import Schedule
from seq_models._training.state import RunState, Span
from seq_models.hf._objective import WeightedObjective
from seq_models.hf._stack import Stack
from seq_models.hf._validation import Validation
from seq_models.hf._vocabulary import PAD
from seq_models.hf._word_table import WordTable


class FusedClassifiers:
    """A `Cohort` of the trainer's loop. It runs on any device; `replay` matters on CUDA only."""

    def __init__(
        self,
        lessons: Mapping[RunState, Lesson],
        device: torch.device,
        precision: str,
        *,
        replay: bool = True,
    ) -> None:
        self._states, self._lessons = list(lessons), list(lessons.values())
        self._live = list(range(len(lessons)))  # the rows of the runs that have not ended
        self._device, self._bf16, self._wasted_steps = device, precision == "bf16", 0.0
        samplers = [lesson.sampler for lesson in self._lessons]
        longest = max(sampler.steps_per_epoch for sampler in samplers)
        batch = max(sampler.batch_size for sampler in samplers)
        self.stack = Stack(self._states, device)
        self._words = WordTable([sampler.data(0) for sampler in samplers], device)
        objectives = [cast(WeightedObjective, lesson.objective) for lesson in self._lessons]
        self._validation = Validation(objectives, batch, device)
        self._cursor = torch.zeros(1, dtype=torch.int64, device=device)
        self._plan = self._cursor.new_zeros(2, longest, len(lessons), batch)
        self._rates = self.stack.optimizer.parameters.new_zeros(longest, len(lessons))
        # The summed loss and the hits at each step of the round.
        self.log = self._rates.new_zeros(longest, len(lessons), 2)
        self._replay = GraphReplay(device, enabled=replay)

    def plan(self) -> NDArray[np.int64]:
        """The next round, [2, steps, R, B]: rows of the table and dropout keys. -1 pads."""
        longest = max(self._lessons[row].steps_per_epoch for row in self._live)
        plan = np.zeros((2, longest, *self._plan.shape[2:]), np.int64)
        plan[0] = -1
        for row in self._live:
            state, sampler = self._states[row], self._lessons[row].sampler
            rows, keys = sampler.draw(state.run.seed, state.steps // sampler.steps_per_epoch)
            plan[:, : len(rows), row, : rows.shape[1]] = self._words.rows(row, rows), keys
        return plan

    def steps(self, plan: NDArray[np.int64]) -> Generator[None, None, None]:
        """Follow a plan, fill the log, and yield at each step."""
        self._plan[:, : plan.shape[1]].copy_(torch.from_numpy(plan))
        self._rates.copy_(torch.from_numpy(self._next_rates()))
        self.stack.optimizer.active.fill_(True)
        self._cursor.zero_()
        for width in self._words.widths(plan[0]):
            self._replay(self.step, width)
            yield

    def step(self, width: int) -> None:
        """Take the step at the cursor on the first `width` tokens. All changes are in place."""
        rows, keys = self._plan.index_select(1, self._cursor)[:, 0]
        tokens, labels = self._words.batch(rows, width)
        # A cache of cast weights would go stale in a graph.
        with torch.autocast(self._device.type, torch.bfloat16, self._bf16, cache_enabled=False):
            logits = self.stack.encoder(tokens, tokens != PAD, keys.flatten())
        objective = self._lessons[0].objective
        sums = objective.sums(logits.view(*rows.shape, 1, -1), labels[..., None])
        words = (rows >= 0).sum(dim=1)
        self.stack.optimizer.active.logical_and_(words > 0)
        loss = (sums[:, 0] / words.clamp(min=1)).sum()
        self.stack.descend(loss, self._rates.index_select(0, self._cursor)[0])
        self.log.index_copy_(0, self._cursor, sums.detach()[None])
        self._cursor.add_(1)

    def validate(self, rows: Sequence[int]) -> list[tuple[float, float]]:
        """The validation loss and accuracy of these rows' latest weights."""
        return self._validation.scores(self.stack.encoder, rows)

    def advance(self, after_step: Callable[[float], None] | None) -> dict[RunState, Span]:
        """Take a round. Classifiers report by the epoch, so `after_step` gets no loss."""
        with Stopwatch.phase("data"):
            plan = self.plan()
        with Stopwatch.phase("steps"), closing(self.steps(plan)) as steps:
            for step, _ in enumerate(steps):
                if step % STEPS_BETWEEN_WAITS == 0:
                    streams.wait(self._device)
                if after_step is not None:
                    after_step(math.nan)
            streams.wait(self._device)
        words = torch.from_numpy((plan[0] >= 0).sum(axis=2))
        curves = (self.log[: len(words)].cpu() / words[..., None]).permute(1, 2, 0).numpy()
        reached = self.stack.optimizer.steps.tolist()
        taken = {row: reached[row] - self._states[row].steps for row in self._live}
        whole = [row for row in self._live if taken[row] == self._lessons[row].steps_per_epoch]
        with Stopwatch.phase("validation"):
            scores = dict(zip(whole, self.validate(whole), strict=True))
        with Stopwatch.phase("storing"):
            self.stack.hand_over(self._live)
        return {self._states[r]: Span(curves[r, :, : taken[r]], scores.get(r)) for r in self._live}

    def goes_on_with(self, members: Sequence[RunState]) -> bool:
        """A run that has ended idles in its row, until that has cost as much as a new group."""
        self._live = [row for row in self._live if self._states[row] in members]
        longest = max((self._lessons[row].steps_per_epoch for row in self._live), default=0)
        self._wasted_steps += (1 - len(self._live) / len(self._states)) * longest
        return len(self._live) == len(members) and self._wasted_steps <= FusedGroup.regroup_steps

    def close(self) -> None:
        self._replay.close()

    def _next_rates(self) -> NDArray[np.float64]:
        """[steps, R]. They are 0 where a run idles, so that its weights do not decay either."""
        rates = np.zeros(self._rates.shape)
        for row in self._live:
            state, lesson = self._states[row], self._lessons[row]
            run, count = state.run, lesson.steps_per_epoch
            schedule = Schedule(
                run.schedule, run.learning_rate, run.warmup_steps, lesson.total_steps
            )
            rates[:count, row] = schedule.rates(state.steps, count)
        return rates
