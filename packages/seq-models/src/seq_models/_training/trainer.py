"""The curriculum loop."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from torch import nn

from seq_models._base.errors import ModelError, require_choice, require_count
from seq_models._ops.backend import merge_backends, record_backends
from seq_models._training.curriculum import Lesson, Run, Stage
from seq_models._training.group import Group
from seq_models._training.grouping import start, teams
from seq_models._training.results import Progress, RunResult
from seq_models._training.resume import Checkpoints
from seq_models._training.state import RunState

Item = TypeVar("Item")


def train(
    make_model: Callable[[int], nn.Module],
    stages: Sequence[Stage],
    runs: Sequence[Run] = (Run(),),
    *,
    batch_size: int = 24,
    device: str | torch.device = "cpu",
    precision: str = "float32",
    progress: Callable[[Progress], None] | None = None,
) -> list[RunResult]:
    """Take each run through the stages with AdamW, on the cross-entropy at the scored positions.

    Built-in models of one shape advance together. Any other causal module trains by itself. A
    run's data order and dropout depend on its own seed and step alone. A run that diverges is
    marked as failed, and the others go on.

    Args:
        make_model: a new model for a run's seed. The global generators are seeded during the
            call and put back after it, so an ordinary module may ignore the argument. Its forward
            takes (tokens) and gives [B, T, classes], or (tokens, positions) and [B, Q, classes].
        stages: the curriculum; one stage for plain training.
        runs: the settings of each run.
        batch_size: the rows in one step of one run.
        device: "cpu", "cuda" or "cuda:N".
        precision: "float32", or on CUDA "bf16". Weights and AdamW stay in float32.
        progress: called after every step. An exception from it ends the training; checkpoints
            then hold the last whole epoch.

    Returns:
        A result for each run, in order.

    Raises:
        ModelError: before any training, for bad settings or data, a model that does not fit the
            data or is not causal, or a checkpoint that is damaged or another run's.
        OSError: if a checkpoint cannot be written. The one before it stays whole.
    """
    if isinstance(make_model, nn.Module) or not callable(make_model):
        raise ModelError("make_model must be a function from a seed to a new model.")
    require_count("batch_size", batch_size)
    target = _device(device, precision)
    lessons = [Lesson.of(s, i, batch_size) for i, s in enumerate(_list_of(Stage, stages, "stages"))]
    runs = _list_of(Run, runs, "runs")
    folders = [Path(run.checkpoint).resolve() for run in runs if run.checkpoint is not None]
    if len(set(folders)) < len(folders):
        raise ModelError(f"Two runs have the checkpoint {max(folders, key=folders.count)}.")

    on_gpu = torch.cuda.device(target) if target.type == "cuda" else nullcontext()
    with on_gpu, torch.enable_grad():
        states = [start(make_model, run, lessons, target) for run in runs]
        parameters = [id(p) for s in states for p in s.model.parameters() if p.requires_grad]
        if len(set(parameters)) < len(parameters):
            raise ModelError("Two runs share parameters. make_model must build a new model.")
        trainer = _Trainer(states, lessons, precision, Checkpoints(lessons, precision), progress)
        trainer.run(target)
    return [state.result() for state in states]


@dataclass
class _Trainer:
    states: list[RunState]
    lessons: list[Lesson]
    precision: str
    checkpoints: Checkpoints
    progress: Callable[[Progress], None] | None
    done: int = 0
    most: int = 0

    def run(self, device: torch.device) -> None:
        for state in self.states:
            self.checkpoints.restore(state)
        self._recount()
        for kind, team in teams(self.states, self.lessons, device):
            for lesson in self.lessons:
                while members := [state for state in team if state.is_in(lesson)]:
                    self._until_one_leaves(kind(members, lesson, self.precision))

    def _until_one_leaves(self, group: Group) -> None:
        """The rest then form a smaller group, so that no work goes to a run that has left."""
        while all(state.is_in(group.lesson) for state in group.states):
            with record_backends() as used:
                curves = group.epoch(lambda: self._report(len(group.states)))
            for state, of_run in zip(group.states, curves, strict=True):
                merge_backends(state.backend, used)
                state.end_epoch(group.lesson, of_run)
                self.checkpoints.store(state)
            self._recount()

    def _recount(self) -> None:
        self.done = sum(state.steps_done() for state in self.states)
        self.most = self.done + sum(state.steps_left(self.lessons) for state in self.states)
        self._report(0)

    def _report(self, steps: int) -> None:
        self.done += steps
        if self.progress is not None:
            self.progress(Progress(self.done, self.most))


def _list_of(kind: type[Item], items: Sequence[Item], name: str) -> list[Item]:
    if not (isinstance(items, Sequence) and items and all(isinstance(i, kind) for i in items)):
        raise ModelError(f"{name} must be a list of one or more {kind.__name__} objects.")
    return list(items)


def _device(name: str | torch.device, precision: str) -> torch.device:
    require_choice("precision", precision, ("float32", "bf16"))
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError) as error:
        raise ModelError(f"Unknown device {name!r}. Use 'cpu', 'cuda' or 'cuda:N'.") from error
    require_choice("device", device.type, ("cpu", "cuda"))
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        count = torch.cuda.device_count()
        raise ModelError(f"There is no device {name}: torch sees {count} GPUs. Use 'cpu'.")
    if device.type == "cpu" and precision == "bf16":
        raise ModelError("precision='bf16' needs CUDA. On the CPU, use 'float32'.")
    return device
