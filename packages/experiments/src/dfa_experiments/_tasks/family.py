"""What a family of built-in tasks is written with."""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from dfa_experiments._api.settings import Settings
from dfa_experiments._api.task import Task
from icl_data import Vocabulary

SAMPLES = ("train_samples", "validation_samples", "test_samples")


@dataclass(frozen=True)
class Drawing:
    """What a task gets besides its `task.*` settings. A user's task gets only the seed.

    Attributes:
        sizes: The numbers of training, validation and test samples.
        vocabulary: That of all the trajectories of a curriculum.
        test_length: The one length at which to test, if the user has asked for one.
    """

    seed: int
    sizes: tuple[int, int, int]
    kind: Literal["spanning", "uniform"] = "spanning"
    absorbing: bool = False
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    test_length: int | None = None


class Family(Settings):
    """Tasks that take the same `task.*` settings, which are the fields of the subclass.

    Attributes:
        pattern: A regular expression for their names, in lower or in upper case.
        listed: Their names as an error message gives them.
        uses: The study's settings that reach them.
        length_option: The option which, given as `test.OPTION`, becomes `Drawing.test_length`.
    """

    pattern: ClassVar[str]
    listed: ClassVar[str]
    uses: ClassVar[Collection[str]] = SAMPLES
    length_option: ClassVar[str | None] = None

    @abstractmethod
    def task(self, name: str, drawing: Drawing) -> Task:
        """The same arguments must give the same data. Checks ask for one sample in each split."""

    @abstractmethod
    def tokens(self, name: str, drawing: Drawing) -> int:
        """About how many the task holds at once, so that one too large is refused undrawn."""

    @classmethod
    def defaults(cls, name: str) -> dict[str, Any]:
        """The value that each option has in effect when it is left out."""
        return cls.model_construct().model_dump()

    @classmethod
    def recipe(cls, name: str, model: str) -> dict[str, object]:
        """The settings with which the task is best trained, where a preset leaves them open.

        Only `model.*` settings may depend on the model, so that all models get the same budget.
        """
        return {}

    def within(self, epochs: int) -> dict[str, object]:
        """The options that must change if training is to reach the whole task in these epochs."""
        return {}
