"""Which runs train together, in what kind of step, and how many a device has room for."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import nn

from seq_models._base.devices import checked_device, named_device
from seq_models._base.errors import require_count
from seq_models._inference.stacked import MOST_ROWS, Alone, Stack, own_mixers
from seq_models._models.presets import is_built_in
from seq_models._ops.graphs import device_lock
from seq_models._training.fused import FusedGroup
from seq_models._training.group import Group
from seq_models._training.sharded import ShardedGroup
from seq_models._training.state import RunState

# The rest of the free memory is for validation and for the allocator's fragments.
_USABLE_MEMORY = 0.7
# Parameters, two moments, gradients and their flat copy, and the run's own model, with some spare.
COPIES_OF_PARAMETERS = 8
# A multiprocessor is busy with one program of the recurrence kernel: 16 rows of 256 units.
_UNITS_OF_A_MULTIPROCESSOR = 16 * 256
_CPU_BYTES = 1 << 31  # for a fused group
# Up to this many tokens in a batch, or this many times those of a group's smallest batch, padding
# costs less than another group would.
_FEW_TOKENS, _MOST_PADDING = 1024, 4
_H100 = 132, 80 * 10**9


def runs_to_fill(
    model: nn.Module, *, batch_size: int, length: int, device: str | torch.device
) -> int:
    """How many runs like this one fill a device, judged by its memory and by the model's width.

    A smaller group leaves the rest of a GPU to other groups: see `own_stream`. On the CPU it is
    the number of threads, unless the model has a user's mixer. For a module that is not built in
    it is 1.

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
    size = _bytes_of_a_run(Stack, model, batch_size, length)
    if target.type == "cpu":
        return max(1, _CPU_BYTES // size) if own_mixers(model) else torch.get_num_threads()
    fitting = int(_USABLE_MEMORY * _card(target)[1]) // size
    return max(1, min(fitting, _runs_to_occupy(Stack.width(model), batch_size, target)))


def teams(
    states: Sequence[RunState], device: torch.device
) -> Iterator[tuple[type[Group], list[RunState]]]:
    """The unfinished runs, in even groups of one shape that fit the device."""
    alike = defaultdict[object, list[RunState]](list)
    for state in states:
        if state.steps_left():
            alike[state.stack.shape(state.model), state.decay_all].append(state)
    for members in alike.values():
        first = members[0]
        if first.stack is not Alone and fuses(first.model, device):
            for some in _of_like_batches(members):
                yield from ((FusedGroup, team) for team in _evenly(some, _most_runs(some, device)))
        else:
            most = 1 if first.stack.whole_batches else torch.get_num_threads()
            yield from ((ShardedGroup, team) for team in _evenly(members, most))


def fuses(model: nn.Module, device: torch.device) -> bool:
    """A user's mixer is mostly Python's overhead, which a CPU too pays once for all runs."""
    return device.type == "cuda" or bool(own_mixers(model))


def _evenly(members: list[RunState], most: int) -> list[list[RunState]]:
    size = math.ceil(len(members) / math.ceil(len(members) / most))
    return [members[first : first + size] for first in range(0, len(members), size)]


def _of_like_batches(members: list[RunState]) -> Iterator[list[RunState]]:
    """A group's batches are padded to its longest row and its largest batch."""
    waiting = sorted(members, key=lambda state: math.prod(_widest([state])))
    while waiting:
        most, size = max(_FEW_TOKENS, _MOST_PADDING * math.prod(_widest(waiting[:1]))), 1
        while size < len(waiting) and math.prod(_widest(waiting[: size + 1])) <= most:
            size += 1
        yield waiting[:size]
        del waiting[:size]


def _widest(members: Sequence[RunState]) -> tuple[int, int]:
    """The most rows in a batch, and the most tokens in a row."""
    samplers = [lesson.sampler for state in members for lesson in state.lessons]
    return max(s.batch_size for s in samplers), max(s.longest for s in samplers)


def _most_runs(members: Sequence[RunState], device: torch.device) -> int:
    """How many of these one fused group may hold now: at least one."""
    kind, (batch_size, length) = members[0].stack, _widest(members)
    model = max((s.model for s in members), key=lambda m: sum(p.numel() for p in m.parameters()))
    fitting = usable_bytes(device) // _bytes_of_a_run(kind, model, batch_size, length)
    # Each half of a larger group would still fill the card, and the first would end sooner.
    useful = 2 * _runs_to_occupy(kind.width(model), batch_size, device)
    return max(1, min(fitting, useful, MOST_ROWS // batch_size))


def usable_bytes(device: torch.device) -> int:
    """The memory that a new group may take, beside all that is on the GPU already."""
    if device.type != "cuda":
        return _CPU_BYTES
    with device_lock:
        torch.cuda.empty_cache()
    return int(_USABLE_MEMORY * torch.cuda.mem_get_info(device)[0])


def _card(device: torch.device) -> tuple[int, int]:
    """Its multiprocessors and its memory."""
    if device.type != "cuda" or not torch.cuda.device_count():
        return _H100
    properties = torch.cuda.get_device_properties(checked_device(device))
    return properties.multi_processor_count, properties.total_memory


def _bytes_of_a_run(kind: type[Stack], model: nn.Module, batch_size: int, length: int) -> int:
    # Twice: a graph's pool, and the eager step that precedes the capture of another width.
    activations = 2 * batch_size * kind.floats(model, length, training=True)
    return 4 * (activations + COPIES_OF_PARAMETERS * sum(p.numel() for p in model.parameters()))


def _runs_to_occupy(width: int, batch_size: int, device: torch.device) -> int:
    return -(-_card(device)[0] * _UNITS_OF_A_MULTIPROCESSOR // (batch_size * width))
