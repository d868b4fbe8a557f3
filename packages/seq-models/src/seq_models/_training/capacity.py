"""How many runs a GPU has room for, and how many it takes to keep it busy."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import nn

from seq_models._base.devices import checked_device, named_device
from seq_models._base.errors import require_count
from seq_models._models.base import RunModel
from seq_models._models.presets import is_built_in
from seq_models._ops.graphs import device_lock
from seq_models._training.lesson import Lesson

# The rest of the free memory is for validation and for the allocator's fragments.
_USABLE_MEMORY = 0.7
# Parameters, two moments, gradients and their flat copy, and the run's own model, with some spare.
COPIES_OF_PARAMETERS = 8
# A multiprocessor is busy with one program of the recurrence kernel: 16 rows of 256 units.
_UNITS_OF_A_MULTIPROCESSOR = 16 * 256


class _Card(NamedTuple):
    multiprocessors: int
    memory: int


_H100 = _Card(132, 80 * 10**9)


def runs_to_fill(
    model: nn.Module, *, batch_size: int, length: int, device: str | torch.device
) -> int:
    """How many runs like this one fill a device, judged by its memory and by the model's width.

    A smaller group leaves the rest of a GPU to other groups: see `own_stream`. On the CPU it is
    the number of threads, and for a module that is not built in it is 1.

    Args:
        model: on any device.
        batch_size: the rows in one step of one run.
        length: the tokens of the longest row.
        device: where it will train. On a machine with no GPU, "cuda" stands for an 80 GB H100.

    Raises:
        ModelError: for a size below 1, or an unknown device.
    """
    require_count("batch_size", batch_size)
    require_count("length", length)
    target = named_device(device)
    if not is_built_in(model):
        return 1
    if target.type == "cpu":
        return torch.get_num_threads()
    card = _card(target)
    fitting = int(_USABLE_MEMORY * card.memory) // _bytes_of_a_run(model, batch_size, length)
    return max(1, min(fitting, _runs_to_occupy(model, batch_size, card)))


def largest_group(model: RunModel, lessons: Sequence[Lesson], device: torch.device) -> int:
    """How many runs of this model one group may hold now: at least one."""
    shapes = [(it.sampler.batch_size, int(it.sampler.data(0).needed.max())) for it in lessons]
    fitting = usable_bytes(device) // max(_bytes_of_a_run(model, *shape) for shape in shapes)
    # Each half of a larger group would still fill the card, and the first would end sooner.
    useful = 2 * _runs_to_occupy(model, min(shapes)[0], _card(device))
    return max(1, min(fitting, useful))


def usable_bytes(device: torch.device) -> int:
    """The memory that a new group may take, beside all that is on the GPU already."""
    with device_lock:
        torch.cuda.empty_cache()
    return int(_USABLE_MEMORY * torch.cuda.mem_get_info(device)[0])


def _card(device: torch.device) -> _Card:
    if device.type != "cuda" or not torch.cuda.device_count():
        return _H100
    properties = torch.cuda.get_device_properties(checked_device(device))
    return _Card(properties.multi_processor_count, properties.total_memory)


def _bytes_of_a_run(model: RunModel, batch_size: int, length: int) -> int:
    # Twice: a graph's pool, and the eager step that precedes the capture of another width.
    activations = 2 * batch_size * length * model._floats_per_token(length, training=True)
    return 4 * (activations + COPIES_OF_PARAMETERS * sum(p.numel() for p in model.parameters()))


def _runs_to_occupy(model: RunModel, batch_size: int, card: _Card) -> int:
    units = card.multiprocessors * _UNITS_OF_A_MULTIPROCESSOR
    return -(-units // (batch_size * model.config.width))
