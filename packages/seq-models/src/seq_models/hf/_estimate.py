"""The time and the memory of `train_classifiers`, from a few timed steps on its device."""

import time
from collections.abc import Sequence
from contextlib import closing
from typing import cast

import torch

from seq_models._base.devices import checked_device, resolve_precision
from seq_models._ops.streams import on_device
from seq_models._training.estimate import Estimate, seconds_per_step
from seq_models._training.lesson import Lesson
from seq_models._training.loop import MakeGroup
from seq_models._training.state import RunState
from seq_models.hf._fused import FusedClassifiers
from seq_models.hf._packed import Packed
from seq_models.hf._runs import ClassifierRun, courses_of
from seq_models.hf._single import SingleClassifier
from seq_models.hf._teams import bytes_of_a_run, teams


def estimate_classifiers(
    runs: Sequence[ClassifierRun], *, device: str | torch.device = "cpu", precision: str = "float32"
) -> Estimate:
    """Time a few steps and a validation of each group that `train_classifiers` would form.

    No classifier changes, and no checkpoint is read or written. On a GPU it resets torch's record
    of the peak memory. Raises ModelError as `train_classifiers` does before any training.
    """
    target, exact = checked_device(device), resolve_precision(precision, device)
    lessons = {course.state: course.lesson for course in courses_of(runs)}
    with on_device(target), torch.enable_grad():
        costs = [
            _cost(make_group, team, [lessons[state] for state in team], target)
            for make_group, team in teams(lessons, target, exact)
        ]
    seconds, peaks = zip(*costs, strict=True)
    return Estimate(sum(seconds), max(peaks), sum(it.total_steps for it in lessons.values()))


def _cost(
    make_group: MakeGroup, team: list[RunState], lessons: Sequence[Lesson], device: torch.device
) -> tuple[float, int]:
    on_gpu = device.type == "cuda"
    if on_gpu:
        torch.cuda.reset_peak_memory_stats(device)
    rows = range(len(team))
    group = cast(FusedClassifiers | SingleClassifier, make_group(team, lessons[0]))
    with closing(group):
        group.validate(rows)
        start = time.perf_counter()
        plan = group.plan()
        group.validate(rows)
        between_epochs = time.perf_counter() - start
        step = seconds_per_step(lambda count: group.steps(plan[:, :count]), device)
    # A round lasts as long as the longest epoch of the runs that are still in it.
    epochs = [(it.total_steps // it.steps_per_epoch, it.steps_per_epoch) for it in lessons]
    rounds = [max(n for count, n in epochs if count > done) for done in range(max(epochs)[0])]
    seconds = sum(rounds) * step + len(rounds) * between_epochs
    if on_gpu:
        return seconds, torch.cuda.max_memory_reserved(device)
    return seconds, bytes_of_a_run(cast(Packed, team[0].model), lessons)
