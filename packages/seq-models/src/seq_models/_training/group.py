"""Runs that take their steps together, with their parameters in one flat buffer [R, P]."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing

import numpy as np
import torch
from numpy.typing import NDArray

from seq_models._base.data import Samples
from seq_models._base.seeding import seeded
from seq_models._base.stopwatch import Stopwatch
from seq_models._models.modules import device_of
from seq_models._ops import streams
from seq_models._ops.adamw.reference import AdamWSettings, AdamWState
from seq_models._training.lesson import Lesson
from seq_models._training.schedule import Schedule
from seq_models._training.starting import require_sizes
from seq_models._training.state import RunState, Span, flatten, trained_parameters, unflatten

# So many steps are queued on a GPU at a time. Then the host reads a loss, and other threads run.
STEPS_BETWEEN_WAITS = 32


class Group:
    """Some runs at one step of one stage, on one set of data. A subclass takes their steps.

    A run that leaves keeps its row, frozen, until the work wasted on such rows is worth more than a
    new group. Its mates' results are the same either way, up to rounding.
    """

    dtype = torch.float32  # of the parameters and the optimizer
    regroup_steps = 0  # what it costs to set up a new group, in steps

    def __init__(self, states: Sequence[RunState], lesson: Lesson, precision: str) -> None:
        self.states, self.lesson = list(states), lesson
        self.live = list(range(len(states)))  # the rows of the runs that have not left
        self.device = device_of(states[0].model)
        self.data = lesson.sampler.data(0)
        self.data = self._current_data()
        self._wasted_steps = 0.0
        self._precision = precision
        parameters = torch.stack([flatten(trained_parameters(s.model), self.dtype) for s in states])
        moments = parameters.new_zeros(2, *parameters.shape)
        for row, state in enumerate(states):
            if state.moments is not None:
                moments[:, row] = state.moments
        steps = torch.tensor([state.steps for state in states], device=self.device)
        active = torch.ones_like(steps, dtype=torch.bool)
        self.optimizer = AdamWState(parameters, moments[0], moments[1], steps, active)
        settings = [
            (s.run.learning_rate, s.run.weight_decay, s.run.clip_norm or math.inf) for s in states
        ]
        self.settings = AdamWSettings(*parameters.new_tensor(settings).T.contiguous())
        # The objective's sums at each step of the span.
        self.log = parameters.new_zeros(lesson.steps_per_epoch, len(states), 2)

    @property
    def done(self) -> int:
        """The steps that the live runs have taken in this stage."""
        return self.states[self.live[0]].steps

    def autocast(self) -> torch.autocast:
        """The precision of a forward pass. A cache of cast weights would go stale in a graph."""
        enabled = self._precision == "bf16"
        return torch.autocast(self.device.type, torch.bfloat16, enabled, cache_enabled=False)

    def steps(self, plan: NDArray[np.int64]) -> Generator[None, None, None]:
        """Follow a plan [2, steps, R, B] of rows and keys; fill the log and yield at each step."""
        raise NotImplementedError

    def load(self, data: Samples) -> bool:
        """Switch to another epoch's data. False if that takes a new group."""
        self.data = data
        return True

    def validate(self, rows: Sequence[int]) -> list[tuple[float, float]]:
        """The validation loss and accuracy of these rows' latest parameters."""
        for row in rows:
            unflatten(self.optimizer.parameters[row], trained_parameters(self.states[row].model))
        return [self.lesson.objective.validate(self.states[row].model) for row in rows]

    def close(self) -> None:
        """Free what must not outlive this thread's turn."""

    def plan(self) -> NDArray[np.int64]:
        """The next span of every run. A frozen one gets padding."""
        sampler = self.lesson.sampler
        epoch, first = divmod(self.done, sampler.steps_per_epoch)
        count = self.lesson.span(self.done)
        plan = np.zeros((2, count, len(self.states), sampler.batch_size), np.int64)
        plan[0] = -1
        for row in self.live:
            drawn = sampler.draw(self.states[row].run.seed, epoch)
            plan[:, :, row] = drawn[:, first : first + count]
        return plan

    def goes_on_with(self, members: Sequence[RunState]) -> bool:
        """Prepare to take these runs' next span, if that is cheaper than a new group."""
        staying = [row for row in self.live if self.states[row] in members]
        if len(staying) < len(members) or not members[0].is_in(self.lesson):
            return False
        for row in set(self.live) - set(staying):
            self.optimizer.active[row].fill_(False)
        self.live = staying
        self._wasted_steps += (1 - len(staying) / len(self.states)) * self.lesson.span(self.done)
        if self._wasted_steps > self.regroup_steps:
            return False
        data = self._current_data()
        return data is self.data or self.load(data)

    def advance(self, after_step: Callable[[float], None] | None) -> dict[RunState, Span]:
        """Train for one span, validate if that is due, and hand each run its weights and moments.

        Args:
            after_step: gets the mean loss of a recent batch.
        """
        with Stopwatch.phase("data"):
            plan = self.plan()
            counts = np.append((self.data.targets >= 0).sum(axis=1), 0)[plan[0]].sum(axis=2)
        with Stopwatch.phase("steps"):
            self._follow(plan, counts, after_step)
        log = self.log[: len(counts)].cpu()
        curves = (log / torch.from_numpy(counts)[..., None]).permute(1, 2, 0).numpy()
        taken = [steps - self.done for steps in self.optimizer.steps.tolist()]
        scores = {}
        whole = [row for row in self.live if taken[row] == len(counts)]
        if whole and self.lesson.validates_at(self.done + len(counts)):
            with Stopwatch.phase("validation"):
                scores = dict(zip(whole, self.validate(whole), strict=True))
        with Stopwatch.phase("storing"):
            self._hand_over()
        return {self.states[r]: Span(curves[r, :, : taken[r]], scores.get(r)) for r in self.live}

    def _follow(
        self,
        plan: NDArray[np.int64],
        counts: NDArray[np.int64],
        after_step: Callable[[float], None] | None,
    ) -> None:
        loss, on_gpu = math.nan, self.device.type == "cuda"
        with closing(self.steps(plan)) as steps:
            for step, rates in enumerate(self._rates(len(counts))):
                # In place and outside the step, so that a replayed graph reads the new rates.
                self.settings.learning_rate.copy_(rates)
                next(steps)
                if waits := on_gpu and step % STEPS_BETWEEN_WAITS == 0:
                    streams.wait(self.device)
                if after_step is not None:
                    if waits or not on_gpu:
                        loss = self._loss(step, counts[step])
                    after_step(loss)
        streams.wait(self.device)

    def _hand_over(self) -> None:
        """It comes last and takes no device memory, so a span that runs out can be repeated."""
        optimizer = self.optimizer
        mean, square = optimizer.mean.cpu(), optimizer.square.cpu()
        for row in self.live:
            unflatten(optimizer.parameters[row], trained_parameters(self.states[row].model))
            self.states[row].moments = torch.stack([mean[row], square[row]])

    def _current_data(self) -> Samples:
        data = self.lesson.sampler.data(self.done // self.lesson.steps_per_epoch)
        if data is not self.data:
            with seeded(0, self.device):
                require_sizes(self.states[self.live[0]].model, data, self.device)
        return data

    def _rates(self, count: int) -> torch.Tensor:
        """[count, R]."""
        runs, total = [state.run for state in self.states], self.lesson.total_steps
        schedules = [
            Schedule(r.schedule, float(r.learning_rate), int(r.warmup_steps), total) for r in runs
        ]
        rates = np.stack([schedule.rates(self.done, count) for schedule in schedules], 1)
        return torch.from_numpy(rates).to(self.device, self.dtype)

    def _loss(self, step: int, counts: NDArray[np.int64]) -> float:
        """The mean over the runs that have not diverged."""
        rows = zip(
            self.log[step].tolist(), counts.tolist(), self.optimizer.active.tolist(), strict=True
        )
        losses = [sums[0] / count for sums, count, active in rows if active and count]
        return sum(losses) / len(losses) if losses else math.nan
