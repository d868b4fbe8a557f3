"""Runs that take their steps together, with their parameters in one flat buffer [R, P]."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing

import numpy as np
import torch
from numpy.typing import NDArray

from seq_models._models.modules import device_of
from seq_models._ops.adamw.reference import AdamWSettings, AdamWState
from seq_models._training.lesson import Lesson
from seq_models._training.schedule import Schedule
from seq_models._training.state import RunState, flatten, trained_parameters, unflatten

# Reading a loss waits for the GPU.
_STEPS_BETWEEN_READS = 32


class Group:
    """Some runs at one step of one stage, on one set of data. A subclass takes their steps."""

    dtype = torch.float32  # of the parameters and the optimizer

    def __init__(self, states: Sequence[RunState], lesson: Lesson, precision: str) -> None:
        self.states, self.lesson = list(states), lesson
        self.data = lesson.sampler.data(states[0].steps // lesson.steps_per_epoch)
        self.device = device_of(states[0].model)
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

    def autocast(self) -> torch.autocast:
        """The precision of a forward pass. A cache of cast weights would go stale in a graph."""
        enabled = self._precision == "bf16"
        return torch.autocast(self.device.type, torch.bfloat16, enabled, cache_enabled=False)

    def steps(self, plan: NDArray[np.int64]) -> Generator[None, None, None]:
        """Follow a plan [2, steps, R, B] of rows and keys; fill the log and yield at each step."""
        raise NotImplementedError

    def plan(self) -> NDArray[np.int64]:
        """The next span of every run."""
        done, sampler = self.states[0].steps, self.lesson.sampler
        epoch, first = divmod(done, sampler.steps_per_epoch)
        draws = [sampler.draw(state.run.seed, epoch) for state in self.states]
        return np.stack(draws, axis=2)[:, first : first + self.lesson.span(done)]

    def advance(self, after_step: Callable[[float], None] | None) -> list[NDArray[np.float32]]:
        """Train for one span, and hand each run its weights and moments.

        Args:
            after_step: gets the mean loss of a recent batch.

        Returns:
            For each run its losses and accuracies [2, steps], up to where it diverged.
        """
        plan = self.plan()
        targets_of_row = np.append((self.data.targets >= 0).sum(axis=1), 0)
        counts = targets_of_row[plan[0]].sum(axis=2)
        loss, every = math.nan, 1 if self.device.type == "cpu" else _STEPS_BETWEEN_READS
        with closing(self.steps(plan)) as steps:
            for step, rates in enumerate(self._rates(len(counts))):
                # In place and outside the step, so that a replayed graph reads the new rates.
                self.settings.learning_rate.copy_(rates)
                next(steps)
                if after_step is not None:
                    if step % every == 0:
                        loss = self._loss(step, counts[step])
                    after_step(loss)
        log = self.log[: len(counts)].cpu()
        curves = (log / torch.from_numpy(counts)[..., None]).permute(1, 2, 0).numpy()
        taken = []
        for row, state in enumerate(self.states):
            unflatten(self.optimizer.parameters[row], trained_parameters(state.model))
            state.moments = torch.stack([self.optimizer.mean[row], self.optimizer.square[row]])
            taken.append(curves[row, :, : int(self.optimizer.steps[row]) - state.steps])
        return taken

    def _rates(self, count: int) -> torch.Tensor:
        """[count, R]."""
        runs, total = [state.run for state in self.states], self.lesson.total_steps
        schedules = [
            Schedule(r.schedule, float(r.learning_rate), int(r.warmup_steps), total) for r in runs
        ]
        rates = np.stack([schedule.rates(self.states[0].steps, count) for schedule in schedules], 1)
        return torch.from_numpy(rates).to(self.device, self.dtype)

    def _loss(self, step: int, counts: NDArray[np.int64]) -> float:
        """The mean over the runs that have not diverged."""
        rows = zip(
            self.log[step].tolist(), counts.tolist(), self.optimizer.active.tolist(), strict=True
        )
        losses = [sums[0] / count for sums, count, active in rows if active and count]
        return sum(losses) / len(losses) if losses else math.nan
