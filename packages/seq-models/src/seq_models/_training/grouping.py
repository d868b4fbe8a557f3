"""Deciding which runs train together."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import cast

import torch
from torch import nn

from seq_models._models.base import RunModel
from seq_models._models.presets import is_built_in
from seq_models._training import capacity
from seq_models._training.fused import FusedGroup
from seq_models._training.group import Group
from seq_models._training.lesson import Lesson
from seq_models._training.sharded import ShardedGroup
from seq_models._training.state import RunState
from seq_models._training.unfused import UnfusedGroup


def _kind(model: nn.Module, device: torch.device) -> type[Group]:
    ordinary = all(p.requires_grad and p.dtype == torch.float32 for p in model.parameters())
    if not (is_built_in(model) and ordinary):
        return UnfusedGroup
    return ShardedGroup if device.type == "cpu" else FusedGroup


def teams(
    states: Sequence[RunState], lessons: Sequence[Lesson], device: torch.device
) -> Iterator[tuple[type[Group], list[RunState]]]:
    """The unfinished runs, in even groups of one shape that fit the device."""
    alike: dict[object, list[RunState]] = defaultdict(list)
    for state in states:
        if state.steps_left(lessons):
            alone = _kind(state.model, device) is UnfusedGroup
            alike[state if alone else state.model.config].append(state)
    for members in alike.values():
        kind = _kind(members[0].model, device)
        most = torch.get_num_threads()
        if kind is FusedGroup:
            most = capacity.largest_group(cast(RunModel, members[0].model), lessons, device)
        size = math.ceil(len(members) / math.ceil(len(members) / most))
        for first in range(0, len(members), size):
            yield kind, members[first : first + size]
