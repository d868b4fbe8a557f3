"""One extraction in progress: what a method is given, and where it leaves what it finds."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

from .._base.codes import Code
from .._base.hypothesis import Hypothesis
from .._base.records import StopReason, SurrogateScores
from .._base.sample import Sample
from .._selection.frontier import Frontier
from .._teacher.budget import Budget, BudgetSpent
from .._teacher.teacher import Teacher


@dataclass
class Job:
    """`held_out` has the test words but not their labels, which no method sees."""

    teacher: Teacher
    training: Sample
    validation: Sample
    held_out: Sequence[Code]
    frontier: Frontier
    max_states: float
    notes: list[str]
    stop_reason: StopReason = "converged"
    stand_in: Teacher | None = None
    """The teacher that answered the learner in the model's place, if any."""
    score_surrogate: Callable[[Sample, Hypothesis], SurrogateScores] | None = None

    @property
    def budget(self) -> Budget:
        return self.teacher.oracle.budget

    @property
    def num_symbols(self) -> int:
        return len(self.teacher.oracle.codec.letters)

    def add_validation(self, more: Sample) -> None:
        self.teacher.barred.update(more.codes)
        self.validation += more
        self.frontier.revalidate(self.validation)

    @contextmanager
    def stage(
        self, name: str, *, time: float = 1.0, queries: float = 1.0, optional: bool = False
    ) -> Iterator[None]:
        """Run a block on a share of what is left, and go on after it if that runs out.

        The budget then becomes the reason for stopping, unless the block was `optional`.
        """
        self.budget.report(stage=name)
        try:
            with self.budget.share(time=time, queries=queries):
                yield
        except BudgetSpent as spent:
            if not optional and self.stop_reason == "converged":
                self.stop_reason = spent.reason


@runtime_checkable
class Method(Protocol):
    """Frozen settings that know how to run a job."""

    name: ClassVar[str]
    _labelling_share: ClassVar[float]
    """The share of the budget, once the test words are labelled, for labelling the others."""
    _asks_empty_word: ClassVar[bool]
    _tolerance: ClassVar[float]
    """How much validation fidelity the choice may give up for a smaller automaton."""

    def _check_model(self, model: object) -> None:
        """Raise `ExtractionError` if the model lacks what the method needs."""

    def _run(self, job: Job) -> None:
        """Offer automata to the job's frontier."""
