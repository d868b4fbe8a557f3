"""What a method is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from dfa_core import MemoryAutomaton

from ..._base.codes import Code, Ints
from ..._base.hypothesis import Hypothesis
from ..._base.sample import Sample
from ..._course.fidelity import Exam
from ..._course.frontier import Described, Frontier, Ranking
from ..._course.result import StopReason
from ..._course.shares import OTHER_WORDS, Share
from ..._teacher.budget import Budget, BudgetSpent
from ..learners.passive import PassiveLearner
from ..result import SurrogateScores
from ..teacher import Teacher


@dataclass(frozen=True)
class Job:
    """`test` has the test words but not their labels, which no method sees."""

    teacher: Teacher
    training: Sample
    validation: Sample
    test: Sequence[Code]
    frontier: Frontier[Hypothesis]
    max_states: float

    @property
    def budget(self) -> Budget:
        return self.teacher.oracle.budget

    @property
    def num_symbols(self) -> int:
        return len(self.teacher.oracle.codec.letters)

    def passive_learner(self, sample: Sample) -> PassiveLearner:
        rng, offer = self.teacher.rng, self.frontier.offer
        return PassiveLearner(sample, self.num_symbols, self.budget, rng, offer)


class Rival(Protocol):
    """A machine with memory, which may take the place of the chosen finite automaton."""

    @property
    def machine(self) -> Described: ...

    def automaton(self) -> MemoryAutomaton: ...

    def beats(self, finite: Hypothesis, ranking: Ranking[Hypothesis]) -> bool: ...

    def by_depth(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Outcome:
    """How a method ended.

    Attributes:
        exact: A hypothesis that passed every equivalence check on the model itself.
        endless: Whether the hypothesis kept growing with the length of the words.
        unfinished: One that fits the training words, of which that is still to be found out.
    """

    stop_reason: StopReason = "converged"
    notes: tuple[str, ...] = ()
    exact: Hypothesis | None = None
    endless: bool = False
    unfinished: Hypothesis | None = None
    rival: Rival | None = None
    score_surrogate: Callable[[Sample, Exam, Ints, float], SurrogateScores] | None = None


class Stages:
    """Runs the stages of a method, and remembers the first budget that cut one short."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.stop_reason: StopReason = "converged"

    @contextmanager
    def __call__(self, name: str, share: Share, *, optional: bool = False) -> Iterator[None]:
        """Run a block on a share of what is left, and go on after it if that runs out.

        The budget then becomes the reason for stopping, unless the block was `optional`.
        """
        self._budget.report(stage=name)
        try:
            with self._budget.share(**share):
                yield
        except BudgetSpent as spent:
            if not optional and self.stop_reason == "converged":
                self.stop_reason = spent.reason


class Method(ABC):
    """Frozen settings that know how to run a job."""

    name: ClassVar[str]
    _labelling_share: ClassVar[Share] = OTHER_WORDS
    """The share of the budget, once the test words are labelled, for labelling the others."""
    _asks_empty_word: ClassVar[bool] = True
    _asks_new_words: ClassVar[bool] = True
    """Whether the model may be asked words that the user did not give, to judge and to score."""

    def _check_model(self, model: object) -> None:  # noqa: B027
        """Raise `ExtractionError` if the model lacks what the method needs."""

    @abstractmethod
    def _run(self, job: Job) -> Iterator[Outcome]:
        """Offer automata to the job's frontier.

        The last outcome counts. Earlier ones stand if Ctrl-C or an error ends the run.
        """
