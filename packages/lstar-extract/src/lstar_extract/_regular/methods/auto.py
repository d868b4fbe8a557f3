"""The default method: ask first, and fit automata of every size where asking does not end."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from ..._base.hypothesis import Hypothesis
from ..._teacher.budget import BudgetSpent
from .active_run import ActiveRun, black_box_checks
from .fitting import MOST_WORDS, fit_every_size
from .job import Job, Outcome, Stages

# A model that is a small automaton is learned before this size, with no time spent on fitting.
_PAUSE_AT = 48
_MERGED_STATES = 16
_LEAST_CEILING = 400
_CEILING_PER_STATE = 4
# The shares after which a learner that still errs on validation words starts no further round.
_LEARNING_TIME = 0.45
_LEARNING_QUERIES = 0.42
# About what a call of a small network costs on a CPU, in words of a large batch.
_CALL_COST = 24


@dataclass(frozen=True, kw_only=True)
class Auto:
    """Query the model as `Direct` does, fit automata of every size, and pick on validation words.

    With `max_states`, the search goes on at that size.
    """

    name: ClassVar[str] = "auto"
    _asks_empty_word: ClassVar[bool] = True
    _asks_new_words: ClassVar[bool] = True
    _labelling_share: ClassVar[float] = 0.4

    def _check_model(self, model: object) -> None:
        """Any model will do."""

    def _run(self, job: Job) -> Iterator[Outcome]:
        stages, watch = Stages(job.budget), _leaving_room_to_fit(job)
        job.teacher.oracle.assumed_call_cost = _CALL_COST
        run = ActiveRun(job, job.teacher, "kv", black_box_checks(job))
        with stages("learning", time=0.85, queries=0.9):
            run.advance(_PAUSE_AT, watch)
            if not run.passed:
                _merge(job, stages, time=0.1)
                job.budget.report(stage="learning")
                run.advance(max(_CEILING_PER_STATE * job.max_states, _LEAST_CEILING), watch)
        yield run.outcome(stages.stop_reason)
        if run.solved:
            with stages("shrinking", optional=True):
                start = job.frontier.rank().up_to(_LEAST_CEILING)[-1]
                job.passive_learner(job.training).prune(start)
            return
        if run.latest is None or run.latest.num_states <= _PAUSE_AT:
            _merge(job, stages, time=0.5)
        fit_every_size(job, stages)
        yield run.outcome(stages.stop_reason)


def _merge(job: Job, stages: Stages, time: float) -> None:
    """A few wrong labels can keep an active learner from every small automaton."""
    with stages("merging", time=time, optional=True):
        job.passive_learner(job.training).merge(_MERGED_STATES)


def _leaving_room_to_fit(job: Job) -> Callable[[Hypothesis], None]:
    """Return a watch that ends learning between rounds, unless the hypothesis may prove exact."""
    budget = job.budget
    seconds = budget.seconds + _LEARNING_TIME * budget.seconds_left
    left = budget.queries_left
    queries = budget.queries + max(_LEARNING_QUERIES * left, 0.85 * left - MOST_WORDS)

    def watch(hypothesis: Hypothesis) -> None:
        late, spent = budget.seconds > seconds, budget.queries > queries
        if (late or spent) and job.frontier.validation.wrong(hypothesis).any():
            raise BudgetSpent("time" if late else "queries")

    return watch
