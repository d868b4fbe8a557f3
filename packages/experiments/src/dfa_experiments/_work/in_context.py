"""Training a sequence model on trajectories, as shared work."""

import inspect
import json
import random
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn

import seq_models
from dfa_experiments._api.work import Progress, Work
from dfa_experiments._base.errors import ExperimentError, unknown
from dfa_experiments._base.records import TrainingLog
from dfa_experiments._base.user_code import is_reference, load_object
from dfa_experiments._work.in_context_settings import InContextSetUp, data_of, vocabulary_of
from icl_data import TrajectorySplits
from seq_models import History

_PER_RUN = {"lr", "weight_decay", "clip_norm"}
_FEWEST = dict.fromkeys(("train_samples", "validation_samples", "test_samples"), 1)
_LOG = "training.json"


@dataclass(frozen=True)
class TrainedModel:
    model: nn.Module
    data: TrajectorySplits
    histories: list[History]


class InContextTraining(Work[TrainedModel]):
    kind: str = "in-context"
    settings: InContextSetUp
    seed: int

    @classmethod
    def of(cls, settings: InContextSetUp, seed: int) -> Self:
        own = {name: getattr(settings, name) for name in InContextSetUp.model_fields}
        if not is_reference(settings.model):
            # An option that changes nothing must not make this another training.
            usual = _config_of(settings.model)
            options = settings.model_options.items()
            own["model_options"] = {k: v for k, v in options if k not in usual or usual[k] != v}
        return cls(settings=InContextSetUp(**own), seed=seed)

    def shape(self) -> Hashable:
        return json.dumps(self.settings.model_dump(mode="json", exclude=_PER_RUN), sort_keys=True)

    def describe(self) -> str:
        settings = self.settings
        options = "".join(f" {key}={value}" for key, value in settings.model_options.items())
        tasks = " then ".join((*settings.curriculum, settings.task))
        return f"{settings.model}{options} on {tasks}"

    def check(self, device: str) -> None:
        settings, vocabulary = self.settings, vocabulary_of(self.settings)
        if settings.precision == "bf16" and device == "cpu":
            raise ExperimentError("precision=bf16 needs --device cuda.")
        for option in settings.model_options.keys() & {"vocab_size", "num_classes", "seed"}:
            raise ExperimentError(f"model.{option} is set by the study.")
        for task in (*settings.curriculum, settings.task):
            data_of(settings.model_copy(update=_FEWEST), task)
        model = self._build(self.seed)
        if is_reference(settings.model):
            seq_models.check_causal(
                model.to(device) if _is_here(device) else model, vocab_size=vocabulary.size
            )

    @classmethod
    def perform(
        cls, pieces: Sequence[tuple[Self, Path]], device: str, progress: Progress
    ) -> list[str | None]:
        first = pieces[0][0]
        settings, label = first.settings, f"training {first.describe()}"
        stages = [_stage(settings, task, settings.stage_gap) for task in settings.curriculum]
        runs = [
            seq_models.Run(
                seed=work.seed,
                learning_rate=work.settings.lr,
                weight_decay=work.settings.weight_decay,
                clip_norm=work.settings.clip_norm,
                checkpoint=folder,
            )
            for work, folder in pieces
        ]
        results = seq_models.train(
            first._build,
            [*stages, _stage(settings, settings.task, settings.gap)],
            runs,
            batch_size=settings.batch_size,
            device=device,
            precision=settings.precision,
            progress=lambda now: progress(label, now.steps_done, now.most_steps),
        )
        for (_, folder), result in zip(pieces, results, strict=True):
            log = [
                {
                    field.name: np.asarray(getattr(stage, field.name)).tolist()
                    for field in fields(stage)
                }
                for stage in result.stages
            ]
            TrainingLog(stages=log, backend=dict(result.backend)).write(folder / _LOG)
        return [result.failure for result in results]

    def open(self, folder: Path, device: str) -> TrainedModel:
        model = seq_models.load_model(folder, into=self._build(self.seed)).to(device)
        histories = []
        for stage in TrainingLog.read(folder / _LOG).stages:
            curves: dict[str, Any] = {k: np.array(v, float) for k, v in stage.items()}
            histories.append(History(**curves | {"steps_per_epoch": stage["steps_per_epoch"]}))
        return TrainedModel(model, data_of(self.settings, self.settings.task), histories)

    def _build(self, seed: int) -> nn.Module:
        name = self.settings.model
        options: dict[str, Any] = self.settings.model_options
        vocabulary = vocabulary_of(self.settings)
        sizes = {"vocab_size": vocabulary.size, "num_classes": vocabulary.num_states}
        if not is_reference(name):
            _check_options(options, list(_config_of(name)))
            return seq_models.build_model(name, seed=seed, **sizes, **options)
        factory = load_object(name)
        parameters = inspect.signature(factory).parameters.values()
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            _check_options(options, [parameter.name for parameter in parameters])
        # A checkpoint lacks what a module draws and keeps outside its state, so `open` must draw
        # as the training did.
        for seed_globally in (random.seed, np.random.seed, torch.manual_seed):
            seed_globally(seed)
        try:
            model = factory(**sizes, **options)
        except Exception as error:
            raise ExperimentError(
                f"{name}, called with {', '.join(sizes | options)}, raised "
                f"{type(error).__name__}: {error}"
            ) from error
        if not isinstance(model, nn.Module):
            raise ExperimentError(f"{name} returned a {type(model).__name__}, not a torch module.")
        return model


def _stage(settings: InContextSetUp, task: str, gap: float | None) -> seq_models.Stage:
    data = data_of(settings, task)
    ceiling = np.mean(data.validation.solver_predictions("learning") == data.validation.targets)
    threshold = None if gap is None else max(0.0, float(ceiling) - gap)
    return seq_models.Stage(
        data.train, data.validation, max_epochs=settings.epochs, threshold=threshold
    )


def _check_options(options: dict[str, Any], known: list[str]) -> None:
    valid = [f"model.{name}" for name in known if name not in ("vocab_size", "num_classes")]
    for name in options:
        if name not in known:
            raise unknown("setting", f"model.{name}", valid)


def _is_here(device: str) -> bool:
    """A cluster's login node has no GPU."""
    return device == "cpu" or torch.cuda.is_available()


@cache
def _config_of(name: str) -> dict[str, Any]:
    return vars(seq_models.build_model(name, vocab_size=1, num_classes=1).config)


class InContextSettings(InContextSetUp):
    """A model, its trajectory data and its training. Subclass it for a study of your own.

    Return `settings.training(seed)` from the study's `needs`, and pass it to `Run.trained` for an
    object with the `.model`, its `.data` (`icl_data.TrajectorySplits` of `task`) and the
    `.histories` of its stages (`seq_models.History`).
    """

    def training(self, seed: int) -> InContextTraining:
        """The training that these settings describe. A subclass's own fields are no part of it."""
        return InContextTraining.of(self, seed)
