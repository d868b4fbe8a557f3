"""One run of an active learner, its default checks, and the methods that make one such run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..._base.codes import Code
from ..._base.errors import ExtractionError
from ..._base.hypothesis import Hypothesis
from ..._base.protocols import Stepper
from ..._course import shares
from ..._course.result import StopReason
from ..checks.listed_words import Exhaustive, GivenWords, depth_within
from ..checks.partition_refinement import PartitionRefinement
from ..checks.random_words import PAC, Mutations, Pumped, Skewed
from ..checks.stretching import Stretching
from ..checks.suite import Custom, EquivalenceCheck
from ..checks.w_method import RandomWp, Recombined, WMethod
from ..learners.active import LEARNERS, hypotheses
from ..teacher import Check, Search, Teacher
from .job import Job, Method, Outcome, Stages
from .similar import add_validation

_SHORT_WORDS = 2000
# Where nearly all training words have one label the other is rare, and only a deep search finds it.
_SHORT_WORDS_IF_RARE = 500_000
_RARE = 0.002
_LARGEST_STRETCHED = 48
_LARGEST_UNREFUTED = 16
_LARGEST_PRUNED = 400
_MERGED_STATES = 16
_MORE_VALIDATION = 3000


@dataclass(frozen=True)
class _ValidationWords:
    """The last check on the model itself: "converged" must not hide a known disagreement.

    A hypothesis that fails it turns them all into training words. Giving up only those that it
    fails on would leave words that flatter it.
    """

    job: Job

    def _start(self, teacher: Teacher) -> Search:
        def search(hypothesis: Hypothesis) -> list[Code]:
            words = self.job.validation + self.job.frontier.extra
            if not words.wrong(hypothesis).any():
                return []
            teacher.barred.difference_update(words.codes)
            return teacher.mismatches(hypothesis, words.codes)

        return search


class ActiveRun:
    """An active learner that feeds a job's frontier, and can pause at a size."""

    def __init__(self, job: Job, teacher: Teacher, learner: str, checks: Sequence[Check]) -> None:
        self._job = job
        self._teacher = teacher
        self._checks = checks
        self._asks_model = teacher is job.teacher
        last = [_ValidationWords(job)] if self._asks_model else []
        self._hypotheses = hypotheses(teacher, learner, [*checks, *last])
        self._outgrown = False
        self._fitting: Hypothesis | None = None
        self.latest: Hypothesis | None = None
        self.passed = False

    def advance(self, size: float, watch: Callable[[Hypothesis], None] | None = None) -> None:
        """Learn until a hypothesis passes every check, or has more than `size` states.

        `watch` sees each hypothesis, and may end the run with `BudgetSpent`.
        """
        self._outgrown = False
        for hypothesis in self._hypotheses:
            self.latest = hypothesis
            self._job.frontier.offer(hypothesis)
            if self._asks_model and not self._job.training.wrong(hypothesis).any():
                self._fitting = hypothesis
            if watch:
                watch(hypothesis)
            if not _fits(hypothesis, size):
                self._outgrown = True
                return
        self.passed = True

    @property
    def solved(self) -> bool:
        """Whether a hypothesis within the cap has passed every check."""
        return self.passed and self.latest is not None and _fits(self.latest, self._job.max_states)

    def outcome(self, stop_reason: StopReason) -> Outcome:
        outcome, fitting = Outcome(stop_reason, self._notes(), self._exact()), self._fitting
        if self.passed or fitting is None:
            endless = any(isinstance(c, Stretching) and c.endless for c in self._checks)
            return replace(outcome, endless=endless)
        # A large one must have grown states that no word as short as the training words reaches.
        longest = max(map(len, self._job.training.codes), default=0)
        if fitting.num_states <= _LARGEST_STRETCHED or len(fitting.access[-1]) > longest:
            return replace(outcome, unfinished=fitting)
        return outcome

    def _exact(self) -> Hypothesis | None:
        """A small hypothesis also counts if the budget ended before a check could refute it."""
        latest, teacher = self.latest, self._teacher
        if (
            latest is None
            or not self._asks_model
            or not (self.passed or _fits(latest, _LARGEST_UNREFUTED))
        ):
            return None
        return None if teacher.oracle.labelled(teacher.abandoned).wrong(latest).any() else latest

    def _notes(self) -> tuple[str, ...]:
        """Say how the run ended, where the stop reason does not say it all."""
        if self.latest is None or not (self.passed or self._outgrown):
            return ()
        size = self.latest.minimal.num_states
        chain = (check for check in self._checks if not isinstance(check, Stretching))
        checks = ", ".join(dict.fromkeys(map(_described, chain)))
        subject = "the model" if self._asks_model else "the surrogate"
        return (
            f"The last hypothesis, of size {size:,}, passed these checks on {subject}: {checks}."
            if self.passed
            else f"Learning ended at a hypothesis of size {size:,}, too large to be of use: "
            f"no smaller automaton matches {subject} exactly.",
        )


def _described(check: Check) -> str:
    """A check's settings are worth printing only where they are its guarantee."""
    if isinstance(check, PAC | Exhaustive | WMethod):
        return repr(check)
    return type(check.check if isinstance(check, Custom) else check).__name__


def _fits(hypothesis: Hypothesis, size: float) -> bool:
    return hypothesis.num_states <= size or hypothesis.minimal.num_states <= size


def black_box_checks(job: Job) -> tuple[Check, ...]:
    """The default chain: words like the user's first, then unusual ones, then every transition."""

    def exhaustive(words: int) -> Exhaustive:
        depth = depth_within(job.num_symbols, min(words, job.budget.queries_left / 2))
        longest = job.teacher.oracle.longest
        return Exhaustive(depth=depth if longest is None else min(depth, longest))

    training, short = job.training, exhaustive(_SHORT_WORDS)
    given, near = GivenWords(prefixes=False), (Mutations(), GivenWords())
    unusual, last = (Pumped(), Skewed()), (RandomWp(), Stretching(then=Recombined()))
    if np.count_nonzero(training.labels != training.commonest) > _RARE * len(training):
        return given, *near, short, *unusual, *last
    return given, short, *unusual, *near, exhaustive(_SHORT_WORDS_IF_RARE), *last


@dataclass(frozen=True, kw_only=True)
class Querying(Method):
    """The settings of an active learner."""

    learner: str = "lstar"
    checks: Sequence[Check | EquivalenceCheck] | None = None
    prune: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.learner, str) or self.learner not in LEARNERS:
            raise ExtractionError(
                f"Unknown learner {self.learner!r}. Give one of {', '.join(map(repr, LEARNERS))}."
            )
        checks = self.checks
        if checks is None:
            return
        if not (isinstance(checks, Sequence) and checks and all(map(_is_check, checks))):
            raise ExtractionError(
                "checks must be a list of equivalence checks, such as [GivenWords(), PAC()], or of "
                f"objects with a method words(hypothesis, rng), not {checks!r}."
            )
        object.__setattr__(self, "checks", tuple(checks))

    def _learn(
        self, job: Job, stages: Stages, teacher: Teacher, defaults: Sequence[Check]
    ) -> Iterator[Outcome]:
        checks = [c if isinstance(c, Check) else Custom(c) for c in self.checks or defaults]
        run, on_model = ActiveRun(job, teacher, self.learner, checks), teacher is job.teacher
        with stages("learning", shares.LEARNING if self.prune else shares.LEARNING_ALONE):
            run.advance(max(job.max_states, _LARGEST_PRUNED) if self.prune else job.max_states)
        yield run.outcome(stages.stop_reason)
        if not (run.solved and (on_model or _plainly_best(job, run))):
            with job.budget.share(**shares.MORE_VALIDATION_ALONE):
                add_validation(job, _MORE_VALIDATION)
        if self.prune:
            with stages("shrinking", shares.REST, optional=run.solved):
                start = job.frontier.rank().up_to(_LARGEST_PRUNED)[-1]
                job.passive_learner(job.training).prune(start, job.max_states)
        if on_model and not run.solved:
            merge_states(job, stages, shares.REST)
        yield run.outcome(stages.stop_reason)


def _plainly_best(job: Job, run: ActiveRun) -> bool:
    """Whether the given words already choose a last hypothesis that is small and fits them all."""
    chosen = job.frontier.rank().choose(_LARGEST_UNREFUTED)
    return run.latest is not None and chosen == run.latest.minimal and job.frontier.agrees(chosen)


def merge_states(job: Job, stages: Stages, share: shares.Share) -> None:
    """A few wrong labels can keep an active learner from every small automaton."""
    with stages("merging", share, optional=True):
        job.passive_learner(job.training).merge(_MERGED_STATES)


def _is_check(check: object) -> bool:
    return isinstance(check, Check | EquivalenceCheck) and not isinstance(check, type)


@dataclass(frozen=True, kw_only=True)
class Direct(Querying):
    """Learn from the model's labels alone.

    Attributes:
        learner: "kv" (a discrimination tree, with far fewer queries) or "lstar".
        checks: The chain of equivalence checks. By default the training words, `Mutations`, the
            words' prefixes, `Exhaustive` to a depth that suits the alphabet, `Pumped`, `Skewed`
            and `RandomWp`.
        prune: Also shrink the best hypothesis state by state, to fill the frontier below it.
    """

    name: ClassVar[str] = "direct"

    learner: str = "kv"

    def _run(self, job: Job) -> Iterator[Outcome]:
        return self._learn(job, Stages(job.budget), job.teacher, black_box_checks(job))


@dataclass(frozen=True, kw_only=True)
class Whitebox(Querying):
    """Weiss, Goldberg and Yahav's method, for a recurrent model that is a `Stepper`.

    Attributes:
        learner: "lstar" or "kv".
        checks: The chain of equivalence checks; by default `GivenWords`, `PartitionRefinement`.
        prune: Also shrink the best hypothesis state by state, to fill the frontier below it.
    """

    name: ClassVar[str] = "whitebox"

    def _check_model(self, model: object) -> None:
        if not isinstance(model, Stepper):
            raise ExtractionError(
                "The method 'whitebox' needs a recurrent model's start_state, step and "
                f"label_states, which this {type(model).__name__} lacks. Wrap it in "
                "RecurrentModule, or use method='auto'."
            )

    def _run(self, job: Job) -> Iterator[Outcome]:
        checks = GivenWords(prefixes=False), PartitionRefinement()
        return self._learn(job, Stages(job.budget), job.teacher, checks)
