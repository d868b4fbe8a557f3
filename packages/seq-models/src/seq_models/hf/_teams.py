"""Which classifiers train together, and in what kind of group."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import torch

from seq_models._training import capacity
from seq_models._training.lesson import Lesson
from seq_models._training.loop import MakeGroup
from seq_models._training.state import RunState
from seq_models.hf._fused import FusedClassifiers
from seq_models.hf._packed import Packed
from seq_models.hf._single import SingleClassifier

# In one step of all runs. A GPU is busy long before, and attention's grid takes at most 65,535.
_MOST_WORDS = 1 << 14
# A team's batches are padded to its longest word and its largest batch. Up to this many tokens in
# a batch, or this many times those of its smallest, that costs less than another team would.
_FEW_TOKENS, _MOST_PADDING = 1024, 4

Lessons = Mapping[RunState, Lesson]


def teams(
    lessons: Lessons, device: torch.device, precision: str
) -> Iterator[tuple[MakeGroup, list[RunState]]]:
    """The unfinished runs: on a GPU in teams of one shape that fit it, and on a CPU one by one."""
    going = [state for state, lesson in lessons.items() if state.is_in(lesson)]
    if not fuses(device):
        yield from ((SingleClassifier, [state]) for state in going)
        return
    alike = defaultdict[Hashable, list[RunState]](list)
    for state in sorted(going, key=lambda state: _tokens([lessons[state]])):
        packed = cast(Packed, state.model)
        config = replace(packed.config, max_length=1, init_scale=0)
        alike[packed.architecture, config, packed.working_dtype].append(state)
    for waiting in alike.values():
        while waiting:
            size = _team_size(waiting, lessons, capacity.usable_bytes(device))
            yield partial(_fused, lessons, device, precision), waiting[:size]
            del waiting[:size]


def fuses(device: torch.device) -> bool:
    return device.type == "cuda"


def bytes_of_a_run(packed: Packed, lessons: Sequence[Lesson]) -> int:
    """Roughly, and from above, what a step of these lessons' widest batch keeps alive."""
    config, (words, length) = packed.config, _widest(lessons)
    per_token = 24 * config.hidden + 4 * config.intermediate + 4 * config.heads * length
    parameters = capacity.COPIES_OF_PARAMETERS * packed.packing.size
    return packed.working_dtype.itemsize * (words * length * config.layers * per_token + parameters)


def _fused(
    lessons: Lessons, device: torch.device, precision: str, members: list[RunState], _: Lesson
) -> FusedClassifiers:
    return FusedClassifiers({state: lessons[state] for state in members}, device, precision)


def _team_size(waiting: Sequence[RunState], lessons: Lessons, free_bytes: int) -> int:
    """How many of the first go together: at least one."""
    own = [lessons[state] for state in waiting]
    most_tokens = max(_FEW_TOKENS, _MOST_PADDING * _tokens(own[:1]))
    for size, state in enumerate(waiting[1:], start=2):
        # Twice: a graph's pool, and the eager step or the validation beside it.
        memory = 2 * size * bytes_of_a_run(cast(Packed, state.model), own[:size])
        words, length = _widest(own[:size])
        if memory > free_bytes or size * words > _MOST_WORDS or words * length > most_tokens:
            return size - 1
    return len(waiting)


def _widest(lessons: Sequence[Lesson]) -> tuple[int, int]:
    """The most words in a batch, and the most tokens in a training word."""
    samplers = [lesson.sampler for lesson in lessons]
    return max(s.batch_size for s in samplers), max(s.data(0).tokens.shape[1] for s in samplers)


def _tokens(lessons: Sequence[Lesson]) -> int:
    words, length = _widest(lessons)
    return words * length
