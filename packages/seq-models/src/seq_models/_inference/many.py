"""Evaluating several models on one data set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from seq_models._base.data import Samples, SequenceData, samples_of
from seq_models._base.errors import ModelError
from seq_models._base.names import names_of
from seq_models._inference.evaluation import (
    Evaluation,
    evaluate_samples,
    for_data,
    for_model,
    judged,
    summary,
)
from seq_models._inference.stacked import in_passes
from seq_models._models.base import RunModel
from seq_models._models.modules import device_of
from seq_models._models.presets import is_built_in
from seq_models._ops.streams import on_device


def evaluate_many(
    models: Sequence[nn.Module],
    data: SequenceData,
    *,
    free_running: bool = False,
    probabilities: bool = False,
) -> list[Evaluation]:
    """`evaluate` for each model, in order. On a GPU, built-in models of one config share each pass.

    The models may be of any mix of kinds and devices. Those that run free go one by one.

    Raises:
        ModelError: for bad data, or data that does not fit a model.
    """
    if not isinstance(models, Sequence):
        raise ModelError("models must be a list of models. For one model, use evaluate.")
    samples = samples_of(data, "data")
    alike = defaultdict[object, list[int]](list)
    for index, model in enumerate(models):
        device = device_of(model)
        shares = not free_running and _is_stackable(model)
        alike[(model.config, names_of(model), device) if shares else index].append(index)
    found: dict[int, Evaluation] = {}
    for indices in alike.values():
        first = models[indices[0]]
        own = for_model(samples, first)
        with on_device(device_of(first)):
            if len(indices) > 1:
                some = _together([cast(RunModel, models[i]) for i in indices], own, probabilities)
            else:
                options = {"free_running": free_running, "probabilities": probabilities}
                some = [evaluate_samples(first, own, **options)]
        found |= {i: for_data(it, samples, first) for i, it in zip(indices, some, strict=True)}
    return [found[index] for index in range(len(models))]


def _is_stackable(model: nn.Module) -> bool:
    """A CPU gains nothing from wide operators."""
    return is_built_in(model) and all(
        p.is_cuda and p.dtype == torch.float32 for p in model.parameters()
    )


def _together(models: list[RunModel], samples: Samples, probabilities: bool) -> list[Evaluation]:
    """In halves, if the device has no room for all."""
    try:
        return _stacked(models, samples, probabilities)
    except torch.OutOfMemoryError:
        if len(models) == 1:
            raise
    halves = models[: len(models) // 2], models[len(models) // 2 :]
    return [found for half in halves for found in _together(half, samples, probabilities)]


def _stacked(models: list[RunModel], samples: Samples, probabilities: bool) -> list[Evaluation]:
    samples.require_within(models[0].config.vocab_size, models[0].config.num_classes)
    flat = torch.stack([torch.cat([p.detach().flatten() for p in m.parameters()]) for m in models])

    def keep(*batch: Tensor) -> list[Tensor]:
        logits, positions, targets = (part.flatten(0, 1) for part in batch)
        classes, shares, sums = judged(logits.float(), positions, targets)
        wanted = [classes, sums, shares] if probabilities else [classes, sums]
        return [torch.unflatten(part, 0, (len(models), -1)) for part in wanted]

    rows, batches = zip(*in_passes(models[0]._viewing(flat), samples, keep), strict=True)
    back = np.argsort(np.concatenate(rows))
    classes, sums, *shares = (
        np.concatenate([part.cpu().numpy() for part in parts], axis=1)
        for parts in zip(*batches, strict=True)
    )
    counts = (samples.targets >= 0).sum(axis=1)
    return [
        replace(
            summary(classes[run, back], sums[run, back].astype(np.float64), counts),
            probabilities=shares[0][run, back] if shares else None,
        )
        for run in range(len(models))
    ]
