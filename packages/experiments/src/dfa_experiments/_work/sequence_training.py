"""Handing in-context trainings to the trainer of seq-models, and opening what it leaves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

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


class Training(Protocol):
    """Those of a group differ only in what a `seq_models.Run` holds."""

    settings: InContextSetUp
    seed: int

    def describe(self) -> str: ...


def train(
    pieces: Sequence[tuple[Training, Path]], device: str, monitor: Monitor
) -> list[str | None]:
    def finished(results: Mapping[int, seq_models.RunResult]) -> None:
        with seq_models.Stopwatch.phase("storing"):
            for index, result in results.items():
                _log(result).write(pieces[index][1] / _LOG)
            for index, result in results.items():
                monitor.finished(pieces[index][1], result.failure)

    settings, label = pieces[0][0].settings, f"training {pieces[0][0].describe()}"
    results = seq_models.train(
        _maker(settings),
        _stages(settings),
        [_run(work, folder, monitor.tensorboard) for work, folder in pieces],
        batch_size=settings.batch_size,
        device=device,
        precision=settings.precision,
        progress=lambda now: monitor.training(label, now.steps_done, now.most_steps, now.loss),
        finished=finished,
        snapshots=settings.snapshots,
    )
    return [result.failure for result in results]


def estimate(works: Sequence[Training], device: str) -> Estimate:
    settings = works[0].settings
    found = seq_models.estimate_training(
        _maker(settings),
        _stages(settings),
        [_run(work) for work in works],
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


def open_trained(work: Training, folder: Path, device: str) -> TrainedModel:
    settings = work.settings
    model = seq_models.load_model(folder, into=_maker(settings)(work.seed)).to(device)
    histories = []
    for stage in TrainingLog.read(folder / _LOG).stages:
        curves: dict[str, Any] = {
            name: np.array(values, int if name == "validation_steps" else float)
            for name, values in stage.items()
            if isinstance(values, list)
        }
        histories.append(History(**stage | curves))
    snapshots = partial(seq_models.load_snapshots, folder, into=model)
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


def _run(work: Training, folder: Path | None = None, logs: Path | None = None) -> seq_models.Run:
    settings, seed = work.settings, work.seed
    name = f"{Path(settings.model).name.replace(':', '-')}-seed{seed}-{folder and folder.name}"
    return seq_models.Run(
        seed=seed,
        learning_rate=settings.lr,
        weight_decay=settings.weight_decay,
        decay_all=settings.decay_all,
        clip_norm=settings.clip_norm,
        schedule=settings.schedule,
        warmup_steps=settings.warmup_steps,
        checkpoint=folder,
        tensorboard=logs and logs / name,
    )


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
