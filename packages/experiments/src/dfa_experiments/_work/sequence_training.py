"""Handing in-context trainings to the trainer of seq-models, and opening what it leaves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

import seq_models
from dfa_experiments._api.task import Task
from dfa_experiments._api.work import Estimate, Monitor
from dfa_experiments._base.records import TrainingLog
from dfa_experiments._tasks.scoring import accuracy, baseline_predictions
from dfa_experiments._work import sequence_model
from dfa_experiments._work.settings import InContextSetUp
from seq_models import History

_LOG = "training.json"


@dataclass(frozen=True)
class TrainedModel:
    model: nn.Module
    task: Task
    histories: list[History]
    open_snapshots: Callable[[], dict[int, nn.Module]] = dict
    step: int | None = None
    """That of the model, if it is a snapshot."""

    @cached_property
    def snapshots(self) -> dict[int, nn.Module]:
        """By their steps, the models that the setting `snapshots` kept."""
        return self.open_snapshots()

    @property
    def data(self) -> Any:
        return self.task.data


@dataclass(frozen=True)
class Member:
    """One model of a group. The members differ only in what a `seq_models.Run` holds."""

    settings: InContextSetUp
    seed: int
    folder: Path


def train(members: Sequence[Member], label: str, device: str, monitor: Monitor) -> list[str | None]:
    def finished(results: Mapping[int, seq_models.RunResult]) -> None:
        with seq_models.Stopwatch.phase("storing"):
            for index, result in results.items():
                _log(result).write(members[index].folder / _LOG)
            for index, result in results.items():
                monitor.finished(members[index].folder, result.failure)

    settings = members[0].settings
    results = seq_models.train(
        _maker(settings),
        _stages(settings),
        [_stored_run(member, monitor) for member in members],
        batch_size=settings.batch_size,
        device=device,
        precision=settings.precision,
        progress=lambda now: monitor.training(label, now.steps_done, now.most_steps, now.loss),
        finished=finished,
        snapshots=settings.snapshots,
    )
    return [result.failure for result in results]


def estimate(members: Sequence[tuple[InContextSetUp, int]], device: str) -> Estimate:
    """Each member is its settings and its seed."""
    settings = members[0][0]
    found = seq_models.estimate_training(
        _maker(settings),
        _stages(settings),
        [_run(*member) for member in members],
        batch_size=settings.batch_size,
        device=device,
        precision=settings.precision,
    )
    return Estimate(found.seconds, found.peak_bytes)


def runs_to_fill(settings: InContextSetUp, device: str) -> int:
    tasks = (source.small().make() for source in settings._sources())
    length = max(int(np.max(task.validation.lengths)) for task in tasks)
    model = _maker(settings)(0)
    return seq_models.runs_to_fill(
        model, batch_size=settings.batch_size, length=length, device=device
    )


def open_trained(member: Member, device: str) -> TrainedModel:
    settings = member.settings
    model = seq_models.load_model(member.folder, into=_maker(settings)(member.seed)).to(device)
    histories = []
    for stage in TrainingLog.read(member.folder / _LOG).stages:
        curves: dict[str, Any] = {
            name: np.array(values, int if name == "validation_steps" else float)
            for name, values in stage.items()
            if isinstance(values, list)
        }
        histories.append(History(**stage | curves))
    snapshots = partial(seq_models.load_snapshots, member.folder, into=model)
    task = settings._sources()[-1].make()
    return TrainedModel(model, task, histories, snapshots if settings.snapshots else dict)


def _maker(settings: InContextSetUp) -> Callable[[int], nn.Module]:
    return partial(sequence_model.build, settings.model, settings.model_options, settings._sizes())


def _log(result: seq_models.RunResult) -> TrainingLog:
    stages = [
        {field.name: np.asarray(getattr(stage, field.name)).tolist() for field in fields(stage)}
        for stage in result.stages
    ]
    return TrainingLog(stages=stages, backend=dict(result.backend))


def _run(settings: InContextSetUp, seed: int) -> seq_models.Run:
    return seq_models.Run(
        seed=seed,
        learning_rate=settings.lr,
        weight_decay=settings.weight_decay,
        decay_all=settings.decay_all,
        clip_norm=settings.clip_norm,
        schedule=settings.schedule,
        warmup_steps=settings.warmup_steps,
    )


def _stored_run(member: Member, monitor: Monitor) -> seq_models.Run:
    settings = member.settings
    name = f"{Path(settings.model).name.replace(':', '-')}-seed{member.seed}-{member.folder.name}"
    logs = monitor.tensorboard and monitor.tensorboard / name
    return replace(_run(settings, member.seed), checkpoint=member.folder, tensorboard=logs)


def _stages(settings: InContextSetUp) -> list[seq_models.Stage]:
    with seq_models.Stopwatch.phase("data"):
        *earlier, last = settings._tasks()
        stages = [_stage(settings, task, settings.stage_gap) for task in earlier]
        return [*stages, _stage(settings, last, settings.gap)]


def _stage(settings: InContextSetUp, task: Task, gap: float | None) -> seq_models.Stage:
    threshold = None
    if gap is not None and task.ceiling is not None:
        best = baseline_predictions(task, task.ceiling, task.validation)
        threshold = max(0.0, accuracy(task.validation, best) - gap)
    return seq_models.Stage(
        task.train,
        task.validation,
        max_epochs=settings.epochs,
        threshold=threshold,
        max_steps=settings.max_steps,
        validate_every=settings.validate_every,
    )
