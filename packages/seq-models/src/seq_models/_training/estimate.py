"""The time and the memory of a training, from a few timed steps on its device."""

import math
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from seq_models._base.devices import checked_device, resolve_precision
from seq_models._base.seeding import seeded
from seq_models._files.model_files import describe
from seq_models._models.modules import logits_at
from seq_models._ops.streams import on_device, wait
from seq_models._training.capacity import COPIES_OF_PARAMETERS
from seq_models._training.curriculum import Run, Stage
from seq_models._training.group import Group
from seq_models._training.grouping import teams
from seq_models._training.lesson import Lesson
from seq_models._training.state import RunState, trained_parameters
from seq_models._training.trainer import prepare

_STEPS = 8
# On a CPU the timing ends after this long, and validates at most this many rows on each thread.
_CPU_SECONDS = 0.5
_CPU_ROWS = 48


@dataclass(frozen=True)
class Estimate:
    """What a training would take with the device to itself, if no run ends a stage early.

    Attributes:
        seconds: of all runs' steps, validations and fresh data; without compiling and storing.
        peak_bytes: on a GPU, the most memory that torch reserved. On the CPU, the parameters, the
            optimizer and what a step keeps for its backward pass.
        steps: summed over the runs.
    """

    seconds: float
    peak_bytes: int
    steps: int


def estimate_training(
    make_model: Callable[[int], nn.Module],
    stages: Sequence[Stage],
    runs: Sequence[Run] = (Run(),),
    *,
    batch_size: int = 24,
    device: str | torch.device = "cpu",
    precision: str = "float32",
) -> Estimate:
    """Time a few steps and a validation of what `train` would do with these arguments.

    One group of each shape and size is timed in each stage. No checkpoint is read or written. On a
    GPU it resets torch's record of the peak memory.

    Raises:
        ModelError: as `train` does before any training.
        torch.OutOfMemoryError: if the GPU cannot hold even one run.
    """
    target, exact = checked_device(device), resolve_precision(precision, device)
    with on_device(target), torch.enable_grad():
        curriculum, states = prepare(make_model, stages, runs, batch_size, target)
        lessons, seconds = curriculum.lessons, 0.0
        timed: dict[object, list[tuple[float, int]]] = {}
        for kind, team in teams(states, lessons, target):
            shape = (repr(describe(team[0].model)), _size(team[0]), len(team))
            if shape not in timed:
                timed[shape] = [_cost(kind, team, lesson, exact) for lesson in lessons]
            seconds += sum(of_stage for of_stage, _ in timed[shape])
    peak = max(of_stage for costs in timed.values() for _, of_stage in costs)
    return Estimate(seconds, peak, sum(state.steps_left(lessons) for state in states))


def seconds_per_step(
    steps: Callable[[int], Generator[None, None, None]], device: torch.device
) -> float:
    """`steps(n)` takes the same first n steps, or as many as there are, and yields after each."""
    on_gpu = device.type == "cuda"
    # On a GPU the first round rehearses every width, and the second captures it.
    for count in (_STEPS, _STEPS) if on_gpu else (1,):
        list(steps(count))
    wait(device)
    start, taken = time.perf_counter(), 0
    with closing(steps(_STEPS)) as timed:
        for _ in timed:
            taken += 1
            if not on_gpu and time.perf_counter() - start > _CPU_SECONDS:
                break
    wait(device)
    return (time.perf_counter() - start) / taken


def _size(state: RunState) -> int:
    return sum(parameter.numel() for parameter in trained_parameters(state.model))


def _cost(
    kind: type[Group], team: list[RunState], lesson: Lesson, precision: str
) -> tuple[float, int]:
    """The seconds and the bytes of one stage. Like `train`, it halves a group that does not fit."""
    try:
        return _timed(kind, team, lesson, precision)
    except torch.OutOfMemoryError:
        if len(team) == 1:
            raise
    seconds, peak = _cost(kind, team[::2], lesson, precision)
    return seconds * len(team) / len(team[::2]), peak


def _timed(
    kind: type[Group], team: list[RunState], lesson: Lesson, precision: str
) -> tuple[float, int]:
    device, validation = next(team[0].model.parameters()).device, lesson.objective.validation
    on_gpu = device.type == "cuda"
    if on_gpu:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(device)
    stride = 1 if on_gpu else math.ceil(len(validation) / (_CPU_ROWS * torch.get_num_threads()))
    some = validation.subset(np.arange(0, len(validation), stride))
    sampled = replace(lesson, objective=replace(lesson.objective, validation=some))
    with closing(kind(team, sampled, precision)) as group:
        plan, rows = group.plan(), group.live if on_gpu else group.live[:1]
        group.settings.learning_rate.zero_()  # a run that diverged would take no time
        step = seconds_per_step(lambda count: group.steps(plan[:, :count]), device)
        group.validate(rows)
        check = _seconds(lambda: group.validate(rows))
    check *= len(team) / len(rows) * len(validation) / len(some)
    later_epochs = math.ceil(lesson.total_steps / lesson.steps_per_epoch) - 1
    data = later_epochs and later_epochs * _seconds(lambda: lesson.sampler.data(later_epochs))
    validations = math.ceil(lesson.total_steps / lesson.interval)
    peak = torch.cuda.max_memory_reserved(device) if on_gpu else _cpu_bytes(team, lesson)
    return lesson.total_steps * step + validations * check + data, peak


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _cpu_bytes(team: list[RunState], lesson: Lesson) -> int:
    """Torch keeps no account of the CPU's memory, so the longest row's saved tensors are summed."""
    model, data, cpu = team[0].model, lesson.sampler.data(0), torch.device("cpu")

    def saved_for(rows: int) -> int:
        storages: dict[int, int] = {}

        def note(tensor: Tensor) -> Tensor:
            if tensor.layout == torch.strided:
                storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor.detach()

        tokens, positions, _ = data.batch(np.full(rows, data.needed.argmax()), cpu)
        with seeded(0), torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            logits_at(model.train(), tokens, positions)
        return sum(storages.values())

    of_row = max(0, saved_for(3) - saved_for(2))
    parameters = 4 * COPIES_OF_PARAMETERS * sum(_size(state) for state in team)
    return parameters + of_row * len(team) * lesson.sampler.batch_size
