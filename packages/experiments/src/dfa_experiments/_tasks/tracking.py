"""State tracking: learn one automaton's outputs on short words, and give them on long ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

import icl_data
from dfa_experiments._api.settings import Settings
from dfa_experiments._api.task import Task
from dfa_experiments._base.errors import ExperimentError
from icl_data import TrackingSet

FROM_SOURCE = "automaton"
COMMONEST = "commonest output"

_FIRST_LENGTH = 2


class TrackingOptions(Settings):
    """The `task.*` settings. Every prefix is a word too, and has a target of its own.

    Attributes:
        source: For the task "automaton", a file, a regex or a language's name.
        length: The length of the training and validation words.
        growth: The epochs over which the training words grow to that length, from 2.
        test_from: The shortest test word. None stands for `length`.
        test_length: The longest.
    """

    source: str | None = None
    length: int = Field(40, ge=1, strict=True)
    growth: int = Field(10, ge=0, strict=True)
    test_from: int | None = Field(None, ge=0, strict=True)
    test_length: int = Field(256, ge=1, strict=True)

    def tokens(self, sizes: Sequence[int]) -> int:
        return 2 * (self.length * sum(sizes[:2]) + self.test_length * sizes[2])

    def task(self, name: str, seed: int, sizes: Sequence[int]) -> Task:
        """Every epoch has new words. The task's `data` is the machine."""
        if (name == FROM_SOURCE) != (self.source is not None):
            raise ExperimentError(
                f"task={FROM_SOURCE} and task.source=FILE or REGEX go together: give both."
            )
        shortest = self.length if self.test_from is None else self.test_from
        if shortest > self.test_length:
            raise ExperimentError(
                f"the test words start at length {shortest} and end at {self.test_length}. "
                "Raise task.test_length, or lower task.test_from."
            )
        machine = icl_data.tracking_machine(name if self.source is None else self.source)

        def draw(split: int, length: int, epoch: int = 0, shortest: int = 0) -> TrackingSet:
            own = int(np.random.SeedSequence([seed, split, epoch]).generate_state(1)[0])
            return icl_data.tracking_words(
                machine, sizes[split], length, shortest=shortest, seed=own
            )

        validation = draw(1, self.length)
        return Task(
            vocab_size=validation.start + 1,
            num_classes=len(validation.classes),
            train=lambda epoch: draw(0, self.length_in(epoch), epoch),
            validation=validation,
            tests={"": draw(2, self.test_length, shortest=shortest)},
            baselines={COMMONEST: _commonest},
            data=machine,
        )

    def length_in(self, epoch: int) -> int:
        """It grows by the same factor in each epoch."""
        if epoch >= self.growth or self.length <= _FIRST_LENGTH:
            return self.length
        return round(float(_FIRST_LENGTH * (self.length / _FIRST_LENGTH) ** (epoch / self.growth)))


def _commonest(data: TrackingSet) -> Any:
    return np.full_like(data.targets, np.bincount(data.targets[data.targets >= 0]).argmax())
