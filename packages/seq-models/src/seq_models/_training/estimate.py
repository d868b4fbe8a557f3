"""The time and the memory of a training, from a few timed steps on its device."""

import math
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np
import torch
from torch import Tensor, nn

from seq_models._base.devices import checked_device, resolve_precision
from seq_models._base.seeding import seeded
from seq_models._files.model_files import describe
from seq_models._inference.stacked import flatten, trained_parameters
from seq_models._ops.streams import on_device, wait
from seq_models._training.curriculum import Run, Stage
from seq_models._training.group import Group
from seq_models._training.grouping import COPIES_OF_PARAMETERS, teams
from seq_models._training.state import RunState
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
    target = checked_device(device)
    with on_device(target):
        return estimate(prepare(make_model, stages, runs, batch_size, target)[1], target, precision)


def estimate(states: Sequence[RunState], device: str | torch.device, precision: str) -> Estimate:
    """Of runs that have not begun."""
    target, exact = checked_device(device), resolve_precision(precision, device)
    seconds, timed = 0.0, dict[object, list[tuple[float, int]]]()
    with on_device(target), torch.enable_grad():
        for kind, team in teams(states, target):
            first = team[0]
            shape = repr(describe(first.model)), _size(first), *(id(s.lessons) for s in team)
            if shape not in timed:
                of_stages = ([replace(s, stage=n) for s in team] for n in range(len(first.lessons)))
                timed[shape] = [_cost(kind, members, target, exact) for members in of_stages]
            seconds += sum(of_stage for of_stage, _ in timed[shape])
    peak = max(of_stage for costs in timed.values() for _, of_stage in costs)
    return Estimate(seconds, peak, sum(state.steps_left() for state in states))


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
    kind: type[Group], team: list[RunState], device: torch.device, precision: str
) -> tuple[float, int]:
    """The seconds and the bytes of one stage. Like `train`, it halves a group that does not fit."""
    try:
        return _timed(kind, team, device, precision)
    except torch.OutOfMemoryError:
        if len(team) == 1:
            raise
    seconds, peak = _cost(kind, team[::2], device, precision)
    return seconds * len(team) / len(team[::2]), peak


def _timed(
    kind: type[Group], team: list[RunState], device: torch.device, precision: str
) -> tuple[float, int]:
    lesson, on_gpu = team[0].lesson, device.type == "cuda"
    if on_gpu:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(device)
    # One run is validated on some of its rows, where that saves time and says as much.
    sampled, rows, share = list(team), range(len(team)), 1.0
    if not kind.fused:
        count = len(lesson.validation)
        stride = 1 if on_gpu else math.ceil(count / (_CPU_ROWS * torch.get_num_threads()))
        fewer = replace(lesson, validation=lesson.validation.subset(np.arange(0, count, stride)))
        sampled[0] = replace(team[0], lessons=[fewer], stage=0)
        rows, share = range(1), len(fewer.validation) / count / len(team)
    with closing(kind(sampled, device, precision)) as group:
        plan = group.plan()
        group.settings.learning_rate.zero_()  # a run that diverged would take no time
        step = seconds_per_step(lambda count: group.steps(plan[:, :count]), device)
        group.validate(rows)
        check = _seconds(lambda: group.validate(rows)) / share + _seconds(group.plan)
        peak = torch.cuda.max_memory_reserved(device) if on_gpu else _cpu_bytes(group)
    later_epochs = math.ceil(lesson.total_steps / lesson.steps_per_epoch) - 1
    data = later_epochs and later_epochs * _seconds(lambda: lesson.sampler.data(later_epochs))
    # A round lasts as long as the longest span of the runs that are still in it.
    between = [np.diff(s.lesson.validation_steps(s.lesson.validations), prepend=0) for s in team]
    rounds = [max(spans) for spans in zip_longest(*between, fillvalue=0)]
    return int(sum(rounds)) * step + len(rounds) * check + data, peak


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _cpu_bytes(group: Group) -> int:
    """Torch keeps no account of the CPU's memory, so the longest row's saved tensors are summed."""
    first, data = group.states[0], group.data[0]
    flat = first.stack.pack([first.model], [flatten(trained_parameters(first.model))])
    stack = first.stack([first.model.train()], flat, fused=group.fused)

    def saved_for(rows: int) -> int:
        storages: dict[int, int] = {}

        def note(tensor: Tensor) -> Tensor:
            if tensor.layout == torch.strided:
                storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor.detach()

        tokens, positions, _ = data.batch(np.full(rows, data.needed.argmax()), group.device)
        with seeded(0), torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            stack.logits(tokens[None], positions[None], torch.zeros(1, rows, dtype=torch.int64))
        return sum(storages.values())

    of_row = max(0, saved_for(3) - saved_for(2))
    parameters = 4 * COPIES_OF_PARAMETERS * sum(_size(state) for state in group.states)
    return parameters + of_row * len(group.states) * group.batch_size
