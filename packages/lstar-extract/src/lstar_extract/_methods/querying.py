"""What the methods that run an active learner have in common."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._base.codes import Code
from .._base.errors import ExtractionError
from .._base.hypothesis import Hypothesis
from .._base.sample import Sample
from .._checks import PAC, Exhaustive, GivenWords, Mutations, RandomWp, WMethod
from .._checks.exhaustive import depth_within
from .._learners.active import LEARNERS, hypotheses
from .._learners.passive import LARGEST_PRUNED, PassiveLearner
from .._teacher.teacher import Check, Search, Teacher
from .job import Job

_SHORT_WORDS = 2000
# Where nearly all training words have one label the other is rare, and only a deep search finds it.
_SHORT_WORDS_IF_RARE = 500_000
_RARE = 0.002


@dataclass(frozen=True, kw_only=True)
class Querying:
    """The settings of an active learner."""

    learner: str = "lstar"
    checks: Sequence[Check] | None = None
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
                f"checks must be a list of equivalence checks, such as [GivenWords(), PAC()], "
                f"not {checks!r}."
            )
        object.__setattr__(self, "checks", tuple(checks))

    def _learn(self, job: Job, teacher: Teacher, defaults: Sequence[Check]) -> None:
        run = ActiveRun(job, teacher, self.learner, self.checks or defaults)
        with job.stage("learning", time=0.85 if self.prune else 1.0):
            run.advance(max(job.max_states, LARGEST_PRUNED) if self.prune else job.max_states)
        run.conclude()
        if self.prune:
            with job.stage("shrinking", optional=run.solved):
                start = job.frontier.up_to(LARGEST_PRUNED)[-1]
                passive_learner(job, job.training).prune(start.transitions, job.max_states)


def _is_check(check: object) -> bool:
    return isinstance(check, Check) and not isinstance(check, type)


@dataclass(frozen=True)
class _ValidationWords:
    """The last check on the model itself: "converged" must not hide a known disagreement.

    Until it is reached these words are barred, as learning them would flatter large hypotheses.
    """

    job: Job

    def _start(self, teacher: Teacher) -> Search:
        released: set[Code] = set()

        def search(hypothesis: Hypothesis) -> list[Code]:
            codes = self.job.validation.codes
            teacher.barred.difference_update(set(codes) - released)
            released.update(codes)
            return teacher.mismatches(hypothesis, codes)

        return search


class ActiveRun:
    """An active learner that feeds a job's frontier, and can pause at a size."""

    def __init__(
        self,
        job: Job,
        teacher: Teacher,
        learner: str,
        checks: Sequence[Check],
    ) -> None:
        self._job = job
        self._checks = checks
        self._asks_model = teacher is job.teacher
        last = [_ValidationWords(job)] if self._asks_model else []
        self._hypotheses: Iterator[Hypothesis] = hypotheses(teacher, learner, [*checks, *last])
        self._outgrown = False
        self.latest: Hypothesis | None = None
        self.passed = False

    def advance(self, size: float) -> None:
        """Learn until a hypothesis passes every check, or has more than `size` states."""
        self._outgrown = False
        for hypothesis in self._hypotheses:
            self.latest = hypothesis
            flawless = self._job.frontier.offer(hypothesis)
            if flawless and self._asks_model and _fits(hypothesis, self._job.max_states):
                self._job.frontier.crown(hypothesis)
            if not _fits(hypothesis, size):
                self._outgrown = True
                return
        self.passed = True

    @property
    def solved(self) -> bool:
        """Whether a hypothesis within the cap has passed every check."""
        return self.passed and self.latest is not None and _fits(self.latest, self._job.max_states)

    def conclude(self) -> None:
        """Note how the run ended, where the stop reason does not say it all."""
        if self.latest is None or not (self.passed or self._outgrown):
            return
        size = self.latest.minimal.num_states
        checks = ", ".join(dict.fromkeys(map(_described, self._checks)))
        subject = "the model" if self._asks_model else "the surrogate"
        self._job.notes.append(
            f"The last hypothesis, of size {size:,}, passed these checks on {subject}: {checks}."
            if self.passed
            else f"Learning ended at a hypothesis of size {size:,}, too large to be of use: "
            f"no smaller automaton matches {subject} exactly."
        )


def _described(check: Check) -> str:
    """A check's settings are worth printing only where they are its guarantee."""
    return repr(check) if isinstance(check, PAC | Exhaustive | WMethod) else type(check).__name__


def _fits(hypothesis: Hypothesis, size: float) -> bool:
    return hypothesis.num_states <= size or hypothesis.minimal.num_states <= size


def black_box_checks(job: Job) -> tuple[Check, ...]:
    """The default chain: words like the user's first, then short words, then every transition."""

    def exhaustive(words: int) -> Exhaustive:
        depth = depth_within(job.num_symbols, min(words, job.budget.queries_left / 2))
        longest = job.teacher.oracle.longest
        return Exhaustive(depth=depth if longest is None else min(depth, longest))

    training = job.training
    given, near = GivenWords(prefixes=False), (Mutations(), GivenWords())
    if np.count_nonzero(training.labels != training.commonest) > _RARE * len(training):
        return given, *near, exhaustive(_SHORT_WORDS), RandomWp()
    return given, exhaustive(_SHORT_WORDS), *near, exhaustive(_SHORT_WORDS_IF_RARE), RandomWp()


def passive_learner(job: Job, sample: Sample) -> PassiveLearner:
    return PassiveLearner(sample, job.num_symbols, job.budget, job.teacher.rng, job.frontier.offer)
