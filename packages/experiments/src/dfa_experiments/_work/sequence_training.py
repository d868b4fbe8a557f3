"""Handing in-context trainings to the trainer of seq-models, and opening what it leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

import seq_models
from dfa_experiments._api.task import Task
from dfa_experiments._api.work import Monitor
from dfa_experiments._base.records import TrainingLog
from dfa_experiments._tasks.scoring import accuracy, baseline_predictions
from dfa_experiments._work import sequence_model
from dfa_experiments._work.in_context_settings import InContextSetUp
from seq_models import History

_LOG = "training.json"


@dataclass(frozen=True)
class TrainedModel:
    model: nn.Module
    task: Task
    histories: list[History]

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
    settings = members[0].settings
    *earlier, last = (source.make() for source in settings._sources())
    stages = [_stage(settings, task, settings.stage_gap) for task in earlier]
    results = seq_models.train(
        partial(sequence_model.build, settings.model, settings.model_options, _sizes(settings)),
        [*stages, _stage(settings, last, settings.gap)],
        [_run(member, monitor) for member in members],
        batch_size=settings.batch_size,
        device=device,
        precision=settings.precision,
        progress=lambda now: monitor.training(label, now.steps_done, now.most_steps, now.loss),
    )
    for member, result in zip(members, results, strict=True):
        log = [
            {field.name: np.asarray(getattr(stage, field.name)).tolist() for field in fields(stage)}
            for stage in result.stages
        ]
        TrainingLog(stages=log, backend=dict(result.backend)).write(member.folder / _LOG)
    return [result.failure for result in results]


def open_trained(member: Member, device: str) -> TrainedModel:
    settings = member.settings
    new = sequence_model.build(
        settings.model, settings.model_options, _sizes(settings), member.seed
    )
    model = seq_models.load_model(member.folder, into=new).to(device)
    histories = []
    for stage in TrainingLog.read(member.folder / _LOG).stages:
        curves: dict[str, Any] = {
            name: np.array(values, int if name == "validation_steps" else float)
            for name, values in stage.items()
            if isinstance(values, list)
        }
        histories.append(History(**stage | curves))
    return TrainedModel(model, settings._sources()[-1].make(), histories)


def _sizes(settings: InContextSetUp) -> sequence_model.Sizes:
    tasks = [source.small().make() for source in settings._sources()]
    return max(task.vocab_size for task in tasks), max(task.num_classes for task in tasks)


def _run(member: Member, monitor: Monitor) -> seq_models.Run:
    settings = member.settings
    name = f"{Path(settings.model).name.replace(':', '-')}-seed{member.seed}-{member.folder.name}"
    return seq_models.Run(
        seed=member.seed,
        learning_rate=settings.lr,
        weight_decay=settings.weight_decay,
        clip_norm=settings.clip_norm,
        schedule=settings.schedule,
        warmup_steps=settings.warmup_steps,
        checkpoint=member.folder,
        tensorboard=monitor.tensorboard and monitor.tensorboard / name,
    )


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
