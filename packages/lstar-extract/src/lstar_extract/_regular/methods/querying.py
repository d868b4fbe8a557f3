"""What the methods that run one active learner have in common."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from ..._base.errors import ExtractionError
from ..checks.custom import Custom, EquivalenceCheck
from ..learners.active import LEARNERS
from ..teacher import Check, Teacher
from .active_run import ActiveRun
from .job import Job, Outcome, Stages

_LARGEST_PRUNED = 400
_MERGED_STATES = 16


@dataclass(frozen=True, kw_only=True)
class Querying:
    """The settings of an active learner."""

    _labelling_share: ClassVar[float] = 0.4
    _asks_new_words: ClassVar[bool] = True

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
        with stages("learning", time=0.85 if self.prune else 0.97):
            run.advance(max(job.max_states, _LARGEST_PRUNED) if self.prune else job.max_states)
        yield run.outcome(stages.stop_reason)
        if self.prune:
            with stages("shrinking", optional=run.solved):
                start = job.frontier.rank().up_to(_LARGEST_PRUNED)[-1]
                job.passive_learner(job.training).prune(start, job.max_states)
        if on_model and not run.solved:
            # A few wrong labels can keep an active learner from every small automaton.
            with stages("merging", optional=True):
                job.passive_learner(job.training).merge(_MERGED_STATES)
        yield run.outcome(stages.stop_reason)


def _is_check(check: object) -> bool:
    return isinstance(check, Check | EquivalenceCheck) and not isinstance(check, type)
