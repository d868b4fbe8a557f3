"""What the runner asks of a piece of shared work."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from dfa_experiments._api.settings import Settings
from dfa_experiments._base.contents import in_no_folder, known_as
from dfa_experiments._base.identity import identify

T = TypeVar("T")

Progress = Callable[[str, int, int], None]
"""Called with what is being done, the steps done and the most steps that it may take."""


@dataclass(frozen=True)
class Monitor:
    """Where a training reports.

    Attributes:
        training: Called as a `Progress` is, and with the latest loss if there is one.
        tensorboard: The folder for TensorBoard's logs, if they are wanted.
        finished: May be called with a piece's folder, and why it failed if it did, as soon as its
            files are whole. Its runs are then measured while the other pieces go on.
    """

    training: Callable[[str, int, int, float | None], None]
    tensorboard: Path | None = None
    finished: Callable[[Path, str | None], None] = lambda folder, failure: None


@dataclass(frozen=True)
class Estimate:
    """What one call of `perform` would take, if no piece stops early."""

    seconds: float
    peak_bytes: int


class Work(Settings, Generic[T]):
    """A description of work whose outcome, a folder that opens as a `T`, depends on it alone."""

    fuses_on_cpu: ClassVar[bool] = True
    """If not, pieces gain nothing from each other there, and each is a group of its own."""

    kind: str

    @property
    def key(self) -> str:
        """Defaults are left out, so that a setting added later renames no stored model."""
        return identify([self.kind, self._keyed(), *sorted(self._revisions().items())])

    @property
    def content(self) -> str:
        """A key that covers data and code in full, and so holds outside its run folder."""
        with known_as(in_no_folder()):
            return self.key

    def _keyed(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @abstractmethod
    def shape(self) -> Hashable:
        """Equal for pieces that one call of `perform` can do together."""

    def variant(self) -> Hashable:
        """Equal for pieces that pass the same `check` and take the same time."""
        return self.model_dump_json(exclude={"seed"})

    @abstractmethod
    def describe(self) -> str:
        """A few words on its shape, for progress and dry runs."""

    @abstractmethod
    def check(self, device: str) -> None:
        """Raises ValueError, before anything runs, if work of this variant cannot be done."""

    def fill(self, device: str) -> int | None:
        """How many pieces of this shape fill the device, which need not be on this machine.

        Groups that fill less share it, each `perform` inside `seq_models.own_stream`. None keeps
        the device for one group at a time.
        """
        return None

    @classmethod
    @abstractmethod
    def perform(
        cls, pieces: Sequence[tuple[Self, Path]], device: str, monitor: Monitor
    ) -> Sequence[str | None]:
        """Does each piece in its folder, going on from what is there. Returns why each failed."""

    @classmethod
    def estimate(cls, works: Sequence[Self], device: str) -> Estimate | None:
        """From a few timed steps, writing nothing. None if there is no telling."""
        return None

    @abstractmethod
    def open(self, folder: Path, device: str) -> T:
        """Loads what `perform` left in the folder."""

    def picked(self, outcome: T) -> T:
        """The part of a shared outcome that this description asks for."""
        return outcome

    def figures(self, outcome: T) -> dict[str, float]:
        """Its "validation accuracy" and "validation loss", which choose a rate, and its size."""
        return {}
