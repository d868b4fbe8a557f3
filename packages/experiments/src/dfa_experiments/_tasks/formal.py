"""The tasks that papers on sequence models report, and a user's labelled words."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

import icl_data
from dfa_experiments._api.task import Task
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._tasks.family import Drawing, Family
from icl_data import FORMAL_TASKS, MEMORY_LANGUAGES, FormalSet, FormalTask, formal_task

DELETANG = [
    name for part in ("regular", "stack", "tape") for name in FORMAL_TASKS[part] if name != "dyck-2"
]

Lengths = int | Iterable[int]


class _Formal(Family):
    """Its tasks have the `FormalTask` as their `data`."""

    length_option: ClassVar[str | None] = "length"

    @classmethod
    def recipe(cls, name: str, model: str) -> dict[str, object]:
        # Without the shared vector, a short training never leaves the plateau of guessing a value.
        shared = {"model.init": "shared"} if model == "transformer-52k" else {}
        return {"schedule": "one-cycle", **shared}


def _seed(drawing: Drawing, split: int, number: int) -> int:
    return int(np.random.SeedSequence([drawing.seed, split, number]).generate_state(1)[0])


def _commonest(data: FormalSet) -> Any:
    return np.full_like(data.targets, np.bincount(data.targets[:, 0]).argmax())


def _task(
    formal: FormalTask,
    drawing: Drawing,
    lengths: Lengths,
    tests: Mapping[str, tuple[FormalTask, Lengths]],
    *,
    fresh: bool = True,
) -> Task:
    def draw(task: FormalTask, split: int, lengths: Lengths, number: int = 0) -> FormalSet:
        return task.sample(drawing.sizes[split], lengths, seed=_seed(drawing, split, number))

    validation = draw(formal, 1, lengths)
    return Task(
        vocab_size=len(validation.token_names),
        num_classes=len(validation.class_names),
        train=(lambda epoch: draw(formal, 0, lengths, epoch))
        if fresh
        else draw(formal, 0, lengths),
        validation=validation,
        tests={
            name: draw(task, 2, drawing.test_length or own, number)
            for number, (name, (task, own)) in enumerate(tests.items())
        },
        baselines={formal.baseline_name: formal.baseline},
        data=formal,
    )


class DeletangOptions(_Formal):
    """Training has the lengths up to `length`. The test's begin after it, or at `test_from`."""

    pattern = "|".join(DELETANG)
    listed = ", ".join(DELETANG)

    length: int = Field(40, ge=1, strict=True)
    test_from: int | None = Field(None, ge=1, strict=True)
    test_length: int = Field(500, ge=1, strict=True)

    def tokens(self, name: str, drawing: Drawing) -> int:
        longest = drawing.test_length or self.test_length
        return 4 * (self.length * sum(drawing.sizes[:2]) + longest * drawing.sizes[2])

    def _tested(self, drawing: Drawing) -> range:
        tested = range(self.test_from or self.length + 1, self.test_length + 1)
        if not (tested or drawing.test_length):
            raise ExperimentError(
                f"the test inputs start at length {tested.start} and end at {self.test_length}. "
                "Raise task.test_length, or lower task.test_from."
            )
        return tested

    def task(self, name: str, drawing: Drawing) -> Task:
        tested = self._tested(drawing)
        formal = formal_task(name, **self.model_dump(include={"depth"}))
        return _task(formal, drawing, range(1, self.length + 1), {"": (formal, tested)})


class DyckOptions(DeletangOptions):
    pattern, listed = "dyck-[0-9]+", "dyck-2"

    depth: int | None = Field(None, ge=1, strict=True)


class MembershipOptions(DeletangOptions):
    """Its tasks have the `MemoryLanguage` as their `data`."""

    pattern = "|".join(f"in-{name}" for name in MEMORY_LANGUAGES)
    listed = pattern.replace("|", ", ")

    test_length: int = Field(200, ge=1, strict=True)

    def task(self, name: str, drawing: Drawing) -> Task:
        language = icl_data.memory_language(name.removeprefix("in-"))

        def draw(split: int, lengths: Iterable[int], number: int = 0) -> FormalSet:
            seed = _seed(drawing, split, number)
            return language.sample(drawing.sizes[split], lengths, seed=seed)

        short, tested = range(1, self.length + 1), self._tested(drawing)
        return Task(
            vocab_size=len(language.automaton.alphabet) + 1,
            num_classes=2,
            train=partial(draw, 0, short),
            validation=draw(1, short),
            tests={"": draw(2, [drawing.test_length] if drawing.test_length else tested)},
            baselines={"commonest label": _commonest},
            data=language,
        )


class FlipFlopOptions(_Formal):
    pattern = listed = "flip-flop"

    length: int = Field(512, ge=4, multiple_of=2, strict=True)
    ignore: float = Field(0.8, ge=0, le=1)

    def tokens(self, name: str, drawing: Drawing) -> int:
        longest = drawing.test_length or self.length
        return self.length * sum(drawing.sizes[:2]) + 3 * longest * drawing.sizes[2]

    def task(self, name: str, drawing: Drawing) -> Task:
        shares = {"": self.ignore, "sparse": 0.98, "dense": 0.1}
        tests = {test: (formal_task(name, ignore=p), self.length) for test, p in shares.items()}
        return _task(tests[""][0], drawing, self.length, tests)


class MqarOptions(_Formal):
    """Without `fresh`, every epoch has the same rows, as in the published protocol."""

    pattern = listed = "mqar"

    length: int = Field(64, ge=4, multiple_of=2, strict=True)
    pairs: int = Field(4, ge=1, strict=True)
    vocabulary: int = Field(8192, ge=4, strict=True)
    fresh: bool = True

    def tokens(self, name: str, drawing: Drawing) -> int:
        longest = drawing.test_length or self.length
        return self.length * sum(drawing.sizes[:2]) + longest * drawing.sizes[2]

    def task(self, name: str, drawing: Drawing) -> Task:
        formal = formal_task(name, pairs=self.pairs, vocabulary=self.vocabulary)
        return _task(formal, drawing, self.length, {"": (formal, self.length)}, fresh=self.fresh)


class WordsOptions(_Formal):
    """The options after `source` are those of `dfa_core.load_words`."""

    pattern = listed = "words"
    uses = ()
    length_option = None

    source: str | None = None
    alphabet: list[str] | None = None
    separator: str | None = None
    word_column: int | str | None = Field(None, union_mode="left_to_right")
    label_column: int | str | None = Field(None, union_mode="left_to_right")
    header: bool | None = None

    def tokens(self, name: str, drawing: Drawing) -> int:
        return 0  # Only reading tells, and the reader has a limit of its own.

    def task(self, name: str, drawing: Drawing) -> Task:
        if self.source is None:
            raise ExperimentError("task=words needs task.source=FILE or FOLDER.")
        sets = icl_data.labelled_words(seed=drawing.seed, **self.model_dump())
        train, validation = sets.pop("train"), sets.pop("validation")
        return Task(
            vocab_size=len(train.token_names),
            num_classes=len(train.class_names),
            train=train,
            validation=validation,
            tests={"": sets.pop("test"), **sets},
            baselines={"commonest label": _commonest},
        )
