"""Runs that take their steps together, with their parameters in one flat buffer [R, P]."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from seq_models._models.modules import device_of
from seq_models._ops.adamw.reference import AdamWSettings, AdamWState
from seq_models._training.curriculum import Lesson
from seq_models._training.state import RunState, flatten, trained_parameters, unflatten


def score(logits: Tensor, targets: Tensor) -> Tensor:
    """[R, B, Q, classes] and [R, B, Q] -> [R, 2]: the summed loss and the number of hits."""
    by_class = logits.float().flatten(1, 2).mT
    targets = targets.flatten(1)
    losses = F.cross_entropy(by_class, targets, ignore_index=-1, reduction="none")
    hits = by_class.argmax(dim=1) == targets
    return torch.stack([losses.sum(dim=1), hits.sum(dim=1)], dim=1)


class Group:
    """Some runs in one stage. A subclass says how they take the steps of an epoch."""

    def __init__(self, states: Sequence[RunState], lesson: Lesson, precision: str) -> None:
        self.states, self.lesson = list(states), lesson
        self.device = device_of(states[0].model)
        self._precision = precision
        parameters = torch.stack([flatten(trained_parameters(s.model)) for s in states])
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
        # What `score` gave at each step of the epoch.
        self.log = parameters.new_zeros(lesson.steps_per_epoch, len(states), 2)

    def autocast(self) -> torch.autocast:
        """The precision of a forward pass. A cache of cast weights would go stale in a graph."""
        enabled = self._precision == "bf16"
        return torch.autocast(self.device.type, torch.bfloat16, enabled, cache_enabled=False)

    def steps(self, plan: NDArray[np.int64]) -> Generator[None, None, None]:
        """Follow a plan [2, steps, R, B] of rows and keys; fill the log and yield at each step."""
        raise NotImplementedError

    def plan(self) -> NDArray[np.int64]:
        """The next epoch of every run."""
        lesson = self.lesson
        draws = [lesson.draw(s.run.seed, s.steps // lesson.steps_per_epoch) for s in self.states]
        return np.stack(draws, axis=2)

    def epoch(self, after_step: Callable[[], None]) -> list[NDArray[np.float32]]:
        """Train, and hand each run its weights and moments.

        Returns:
            For each run its losses and accuracies [2, steps], up to where it diverged.
        """
        plan = self.plan()
        with closing(self.steps(plan)) as steps:
            for _ in steps:
                after_step()
        targets_of_row = np.append((self.lesson.train.targets >= 0).sum(axis=1), 0)
        counts = torch.from_numpy(targets_of_row[plan[0]].sum(axis=2))
        curves = (self.log.cpu() / counts[..., None]).permute(1, 2, 0).numpy()
        taken = []
        for row, state in enumerate(self.states):
            unflatten(self.optimizer.parameters[row], trained_parameters(state.model))
            state.moments = torch.stack([self.optimizer.mean[row], self.optimizer.square[row]])
            taken.append(curves[row, :, : int(self.optimizer.steps[row]) - state.steps])
        return taken
