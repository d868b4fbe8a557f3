"""Evaluating several models on one data set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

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
    require_numbers,
    summary,
)
from seq_models._inference.stacked import Stack, Table, flatten, in_passes, is_all_ours
from seq_models._models.base import RunModel
from seq_models._models.modules import device_of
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
        ModelError: for bad data, data that does not fit a model, or weights or logits that are NaN.
    """
    if not isinstance(models, Sequence):
        raise ModelError("models must be a list of models. For one model, use evaluate.")
    samples = samples_of(data, "data")
    alike = defaultdict[object, list[int]](list)
    for index, model in enumerate(models):
        device = device_of(model)
        require_numbers(model)
        shares = not free_running and _is_stackable(model)
        alike[(Stack.shape(model), names_of(model), device) if shares else index].append(index)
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
    return is_all_ours(model) and all(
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
    flat = Stack.pack(models, [flatten(list(model.parameters())) for model in models])

    def keep(logits: Tensor, positions: Tensor, targets: Tensor) -> list[Tensor]:
        classes, shares, sums = judged(logits.float(), positions, targets)
        return [classes, sums, shares] if probabilities else [classes, sums]

    table = Table([samples] * len(models), flat.device)
    counts = (samples.targets >= 0).sum(axis=1)
    return [
        replace(summary(classes, sums.astype(float), counts), probabilities=next(iter(rest), None))
        for classes, sums, *rest in in_passes(Stack(models, flat), table, keep)
    ]
