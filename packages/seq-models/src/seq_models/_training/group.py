"""Runs that take their steps together, with their parameters in one flat buffer [R, P]."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seq_models._base.data import Samples
from seq_models._base.seeding import seeded
from seq_models._base.stopwatch import Stopwatch
from seq_models._files.model_files import weights_of
from seq_models._inference.causality import require_fit
from seq_models._inference.stacked import Stack, flatten, trained_parameters, unflatten
from seq_models._models.modules import device_of
from seq_models._ops import streams
from seq_models._ops.adamw import adamw
from seq_models._ops.adamw.reference import AdamWSettings, AdamWState
from seq_models._training.curriculum import rates
from seq_models._training.state import RunState, Span

# So many steps are queued on a GPU at a time. Then the host reads a loss, and other threads run.
_STEPS_BETWEEN_WAITS = 32


class Group:
    """Runs of one shape, each with its own data, settings and step. A subclass differentiates.

    In a round each run takes its own next span, and one with a shorter span idles until the longest
    ends. A run that leaves idles too, until the work wasted on such rows is worth more than a new
    group. Its mates' results are the same either way, up to rounding.
    """

    fused: bool  # whether one pass serves all runs
    regroup_steps = 0  # what it costs to set up a new group, in steps

    def __init__(self, states: Sequence[RunState], device: torch.device, precision: str) -> None:
        self.states, self.device, self._precision = list(states), device, precision
        self.lessons = [state.lesson for state in states]
        self.live = list(range(len(states)))  # the rows of the runs that have not left
        self.data = [lesson.sampler.data(0) for lesson in self.lessons]
        self.data, self._wasted_steps = self._current_data(), 0.0

        kind, models = states[0].stack, [state.model for state in states]
        rows = [flatten(trained_parameters(model)) for model in models]
        moments = [
            torch.zeros(2, len(row)) if state.moments is None else state.moments
            for state, row in zip(states, rows, strict=True)
        ]
        flat, mean, square = (
            kind.pack(models, part).to(device) for part in (rows, *zip(*moments, strict=True))
        )
        steps = torch.tensor([state.steps for state in states], device=device)
        self.optimizer = AdamWState(flat, mean, square, steps, torch.ones_like(steps).bool())
        size = len(states) if self.fused else 1
        self.stacks = [
            kind(models[row : row + size], flat[row : row + size], fused=self.fused)
            for row in range(0, len(states), size)
        ]

        runs = [state.run for state in states]
        settings = [(r.learning_rate, r.weight_decay, r.clip_norm or math.inf) for r in runs]
        self.settings = AdamWSettings(*flat.new_tensor(settings).T.contiguous())
        # AdamW's kernels decay a whole row, so where some of it is spared they decay nothing.
        parts = None if states[0].decay_all else kind.decayed(models)
        self._decayed = [flat[:, part] for part in parts or ()]
        self._decay = self.settings.weight_decay.clone()
        if parts is not None:
            self.settings.weight_decay.zero_()
        # The summed loss and the hits at each step of the round.
        self.log = flat.new_zeros(max(it.steps_per_epoch for it in self.lessons), len(states), 2)
        self.batch_size = max(lesson.sampler.batch_size for lesson in self.lessons)

    def steps(self, plan: NDArray[np.int64]) -> Generator[None, None, None]:
        """Follow a plan [2, steps, R, B] of rows and keys; fill the log and yield at each step."""
        raise NotImplementedError

    def validate(self, rows: Sequence[int]) -> list[tuple[float, float]]:
        """The validation loss and accuracy of these rows' latest parameters."""
        raise NotImplementedError

    def load(self, data: list[Samples]) -> bool:
        """Switch to another epoch's data. False if that takes a new group."""
        self.data = data
        return True

    def close(self) -> None:
        """Free what must not outlive this thread's turn."""

    def autocast(self) -> AbstractContextManager[object]:
        """The precision of a forward pass. A cache of cast weights would go stale in a graph."""
        if self._precision != "bf16":
            return nullcontext()
        return torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False)

    def descend(self, gradients: Tensor) -> None:
        """One step of AdamW, in place."""
        if self._decayed:
            kept = (1 - self._decay * self.settings.learning_rate)[:, None]
            for part in self._decayed:
                part.mul_(kept)
        adamw(self.optimizer, gradients, self.settings)

    def plan(self) -> NDArray[np.int64]:
        """The next round. The row -1 pads a short batch, and the batches of a run that idles."""
        plan = np.zeros((2, max(self._spans()), len(self.states), self.batch_size), np.int64)
        plan[0] = -1
        for row, count in zip(self.live, self._spans(), strict=True):
            state, sampler = self.states[row], self.lessons[row].sampler
            epoch, first = divmod(state.steps, sampler.steps_per_epoch)
            drawn = sampler.draw(state.run.seed, epoch)[:, first : first + count]
            plan[:, :count, row, : sampler.batch_size] = drawn
        return plan

    def goes_on_with(self, members: Sequence[RunState]) -> bool:
        """Prepare to take these runs' next round, if that is cheaper than a new group."""
        staying = [row for row in self.live if self.states[row] in members]
        if len(staying) < len(members) or not members[0].is_in(self.lessons[staying[0]]):
            return False
        self.live = staying
        self._wasted_steps += (1 - len(staying) / len(self.states)) * max(self._spans())
        if self._wasted_steps > self.regroup_steps:
            return False
        data = self._current_data()
        return all(a is b for a, b in zip(data, self.data, strict=True)) or self.load(data)

    def advance(self, after_step: Callable[[int, float], None] | None) -> dict[RunState, Span]:
        """Take a round, validate the runs that are due, and hand each its weights and moments.

        If several runs together run out of memory, their states are as they were.

        Args:
            after_step: gets the number of runs that took the step, and a recent mean loss.
        """
        with Stopwatch.phase("data"):
            plan, spans = self.plan(), dict(zip(self.live, self._spans(), strict=True))
            counts = np.zeros(plan.shape[1:3], np.int64)  # of the targets
            for row in self.live:
                scored = np.append((self.data[row].targets >= 0).sum(axis=1), 0)
                counts[:, row] = scored[plan[0, :, row]].sum(axis=1)
        with Stopwatch.phase("steps"):
            snapshots = self._follow(plan, spans, counts, after_step)
        log = self.log[: len(counts)].cpu()
        curves = (log / torch.from_numpy(counts)[..., None]).permute(1, 2, 0).numpy()
        reached = self.optimizer.steps.tolist()
        taken = {row: reached[row] - self.states[row].steps for row in self.live}
        due = [
            r for r in spans if taken[r] == spans[r] and self.lessons[r].validates_at(reached[r])
        ]
        with Stopwatch.phase("validation"):
            scores = dict(zip(due, self.validate(due) if due else (), strict=True))
        with Stopwatch.phase("storing"):
            self._hand_over()
        return {
            self.states[row]: Span(curves[row, :, : taken[row]], scores.get(row), snapshots[row])
            for row in self.live
        }

    def _give(self, row: int, parameters: Tensor) -> None:
        """Put a row of parameters [R, P], and its buffers, into the run's own model."""
        model, (stack, run) = self.states[row].model, self._place(row)
        unflatten(stack.own_part(run, parameters[row]), trained_parameters(model))
        for own, stacked in zip(model.buffers(), stack.buffers, strict=False):
            own.copy_(stacked[run].view(own.shape))

    def _place(self, row: int) -> tuple[Stack, int]:
        return (self.stacks[0], row) if self.fused else (self.stacks[row], 0)

    def _spans(self) -> list[int]:
        return [self.lessons[row].span(self.states[row].steps) for row in self.live]

    def _follow(
        self,
        plan: NDArray[np.int64],
        spans: dict[int, int],
        counts: NDArray[np.int64],
        after_step: Callable[[int, float], None] | None,
    ) -> dict[int, dict[int, dict[str, Tensor]]]:
        """Returns each run's snapshots."""
        of_steps = np.zeros(counts.shape)  # 0 where a run idles, so that it does not decay either
        for row, count in spans.items():
            state, total = self.states[row], self.lessons[row].total_steps
            of_steps[:count, row] = rates(state.run, state.steps, count, total)
        done = {row: self.states[row].steps_done() for row in spans}
        snapshots: dict[int, dict[int, dict[str, Tensor]]] = {row: {} for row in spans}
        active, loss, on_gpu = self.optimizer.active, math.nan, self.device.type == "cuda"
        active.copy_(torch.tensor([row in spans for row in range(len(active))]))
        with closing(self.steps(plan)) as steps:
            for step, own in enumerate(torch.from_numpy(of_steps).to(self.log)):
                # In place and outside the step, so that a replayed graph reads the new values.
                self.settings.learning_rate.copy_(own)
                next(steps)
                if waits := on_gpu and step % _STEPS_BETWEEN_WAITS == 0:
                    streams.wait(self.device)
                going = [row for row in spans if step < spans[row]]
                if after_step is not None:
                    if waits or not on_gpu:
                        loss = self._loss(step, counts[step])
                    after_step(len(going), loss)
                for row in going:
                    if (at := done[row] + step + 1) in self.states[row].snapshot_steps:
                        snapshots[row][at] = self._snapshot(row)
                    if step + 1 == spans[row] < len(of_steps):
                        active[row].fill_(False)
        streams.wait(self.device)
        return snapshots

    def _snapshot(self, row: int) -> dict[str, Tensor]:
        """The run's model is left as it was, so that the round can be repeated."""
        model = self.states[row].model
        before = weights_of(model)
        self._give(row, self.optimizer.parameters)
        found = weights_of(model)
        model.load_state_dict(before)
        return found

    def _hand_over(self) -> None:
        """It comes last and takes no device memory."""
        optimizer = self.optimizer
        parameters = optimizer.parameters.to(device_of(self.states[self.live[0]].model))
        moments = optimizer.mean.cpu(), optimizer.square.cpu()
        for row in self.live:
            self._give(row, parameters)
            stack, run = self._place(row)
            self.states[row].moments = torch.stack([stack.own_part(run, m[row]) for m in moments])

    def _current_data(self) -> list[Samples]:
        """A run that has left gets the data of one that is still there, which takes no room."""
        data: dict[int, Samples] = {}
        for row in self.live:
            state, sampler = self.states[row], self.lessons[row].sampler
            own = sampler.data(state.steps // sampler.steps_per_epoch)
            if all(own is not known for known in (self.data[row], *data.values())):
                with seeded(0, self.device):
                    state.causal_up_to = require_fit(state.model, own, state.causal_up_to)
            data[row] = own
        by_lesson = {id(self.lessons[row]): own for row, own in data.items()}
        return [
            data[row] if row in data else by_lesson.get(id(lesson), self.data[row])
            for row, lesson in enumerate(self.lessons)
        ]

    def _loss(self, step: int, counts: NDArray[np.int64]) -> float:
        """The mean over the runs that have not diverged."""
        rows = zip(
            self.log[step].tolist(), counts.tolist(), self.optimizer.active.tolist(), strict=True
        )
        losses = [sums[0] / count for sums, count, active in rows if active and count]
        return sum(losses) / len(losses) if losses else math.nan
