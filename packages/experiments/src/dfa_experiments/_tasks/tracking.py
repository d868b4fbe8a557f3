"""State tracking: learn one automaton's outputs on short words, and give them on long ones."""

from typing import Any

import numpy as np
from pydantic import Field

import icl_data
from dfa_experiments._api.task import Task
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._tasks.family import Drawing, Family
from icl_data import TrackingSet

FROM_SOURCE = "automaton"
COMMONEST = "commonest output"

_FIRST_LENGTH = 2


class TrackingOptions(Family):
    """The `task.*` settings. Every prefix is a word too, and has a target of its own.

    Attributes:
        source: For the task "automaton", a file, a regex or a language's name.
        length: The length of the training and validation words.
        growth: The epochs over which the training words grow to that length, from 2.
        test_from: The shortest test word. None stands for `length`.
        test_length: The longest.
    """

    pattern = f"parity|arithmetic-[0-9]+|[ZSA][0-9]+|{FROM_SOURCE}"
    listed = f"parity, arithmetic-5, {FROM_SOURCE} or a group such as Z7 or S3"
    length_option = "length"

    source: str | None = None
    length: int = Field(40, ge=1, strict=True)
    growth: int = Field(10, ge=0, strict=True)
    test_from: int | None = Field(None, ge=0, strict=True)
    test_length: int = Field(256, ge=1, strict=True)

    @classmethod
    def recipe(cls, name: str, model: str) -> dict[str, object]:
        return {"schedule": "one-cycle"}

    def within(self, epochs: int) -> dict[str, object]:
        return {"growth": 2 * epochs // 3} if self.length_in(epochs - 1) < self.length else {}

    def tokens(self, name: str, drawing: Drawing) -> int:
        longest = drawing.test_length or self.test_length
        return 2 * (self.length * sum(drawing.sizes[:2]) + longest * drawing.sizes[2])

    def task(self, name: str, drawing: Drawing) -> Task:
        """Every epoch has new words. The task's `data` is the machine."""
        if (name == FROM_SOURCE) != (self.source is not None):
            raise ExperimentError(
                f"task={FROM_SOURCE} and task.source=FILE or REGEX go together: give both."
            )
        shortest = self.length if self.test_from is None else self.test_from
        longest = self.test_length
        if drawing.test_length is not None:
            shortest = longest = drawing.test_length
        if shortest > longest:
            raise ExperimentError(
                f"the test words start at length {shortest} and end at {longest}. "
                "Raise task.test_length, or lower task.test_from."
            )
        machine = icl_data.tracking_machine(name if self.source is None else self.source)

        def draw(split: int, length: int, epoch: int = 0, shortest: int = 0) -> TrackingSet:
            own = int(np.random.SeedSequence([drawing.seed, split, epoch]).generate_state(1)[0])
            return icl_data.tracking_words(
                machine, drawing.sizes[split], length, shortest=shortest, seed=own
            )

        validation = draw(1, self.length)
        return Task(
            vocab_size=validation.start + 1,
            num_classes=len(validation.classes),
            train=lambda epoch: draw(0, self.length_in(epoch), epoch),
            validation=validation,
            tests={"": draw(2, longest, shortest=shortest)},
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
