"""One run of an active learner, and the chain of checks that it gets by default."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..._base.hypothesis import Hypothesis
from ..checks import PAC, Exhaustive, GivenWords, Mutations, Pumped, RandomWp, Skewed, WMethod
from ..checks.custom import Custom
from ..checks.exhaustive import depth_within
from ..checks.stretching import Stretching
from ..learners.active import hypotheses
from ..records import StopReason
from ..teacher import Check, Teacher
from .job import Job, Outcome
from .validation import ValidationWords

_SHORT_WORDS = 2000
# Where nearly all training words have one label the other is rare, and only a deep search finds it.
_SHORT_WORDS_IF_RARE = 500_000
_RARE = 0.002
_DEEPENINGS = 3
_LARGEST_STRETCHED = 48
_LARGEST_UNREFUTED = 16


class ActiveRun:
    """An active learner that feeds a job's frontier, and can pause at a size."""

    def __init__(self, job: Job, teacher: Teacher, learner: str, checks: Sequence[Check]) -> None:
        self._job = job
        self._teacher = teacher
        self._checks = checks
        self._asks_model = teacher is job.teacher
        last = [ValidationWords(job.validation)] if self._asks_model else []
        self._hypotheses = hypotheses(teacher, learner, [*checks, *last])
        self._outgrown = False
        self._depths: set[int] = set()
        """The longest access word of each hypothesis that got all training words right."""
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
                self._depths.add(hypothesis.depth)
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
        outcome, latest = Outcome(stop_reason, self._notes(), self._exact()), self.latest
        stretching = [check for check in self._checks if isinstance(check, Stretching)]
        if self.passed or latest is None:
            return replace(outcome, endless=any(check.endless for check in stretching))
        if stretching and latest.num_states <= _LARGEST_STRETCHED:
            fits = not self._job.training.wrong(latest).any()
            return replace(outcome, unfinished=latest if fits else None)
        longest = max(map(len, self._job.training.codes), default=0)
        deepened = len(self._depths) >= _DEEPENINGS and max(self._depths) > longest > 0
        return replace(outcome, endless=deepened)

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
    unusual, last = (Pumped(), Skewed()), (RandomWp(), Stretching())
    if np.count_nonzero(training.labels != training.commonest) > _RARE * len(training):
        return given, *near, short, *unusual, *last
    return given, short, *unusual, *near, exhaustive(_SHORT_WORDS_IF_RARE), *last
