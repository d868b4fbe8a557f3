"""The default method: ask first, and fit automata of every size where asking does not end."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import ClassVar

import numpy as np

from ..._base.hypothesis import Hypothesis
from ..._base.sample import Sample
from ..._course.result import READABLE_STATES
from ..._teacher.budget import BudgetSpent
from .active import ActiveRun, black_box_checks
from .job import Job, Outcome, Stages
from .similar import similar_words, unasked_mutations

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
MOST_WORDS = 150_000
_MOST_SYMBOLS = 6_000_000
_WORDS_PER_TRANSITION = 100
_DRAWS_PER_WORD = 4
_MORE_VALIDATION = 6000
_LARGEST_PRUNED = 8000
# Automata of up to this size need fewer words, and gain more from many tries.
_SMALL = 100
_WORDS_FOR_SMALL = 30_000
_PATIENCE = 4
_PATIENCE_AT_A_SMALL_CAP = 20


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


def fit_every_size(job: Job, stages: Stages) -> None:
    frontier, cap = job.frontier, job.max_states
    job.budget.report(stage="shrinking")
    with job.budget.share(time=0.08, queries=0.1):
        # A few hundred words cannot tell a fidelity of 0.98 from one of 0.99.
        frontier.add_extra(_more_validation(job))
    start = frontier.rank().up_to(_LARGEST_PRUNED)[-1]
    with job.budget.share(time=0.45):
        sample = _enlarged(job, min(max(start.num_states, READABLE_STATES), 8 * cap))
    few = max(_WORDS_FOR_SMALL, _WORDS_PER_TRANSITION * READABLE_STATES * job.num_symbols)
    large = job.passive_learner(sample)
    small = job.passive_learner(sample.where(np.arange(len(sample)) < few))
    readable = int(min(cap, READABLE_STATES))
    with stages("shrinking", time=0.65):
        start = large.prune(start, cap, least=_SMALL)
    with stages("shrinking", time=0.6):
        small.prune(
            start if start.num_states <= _SMALL else frontier.rank().up_to(_SMALL)[-1], readable
        )
    if readable < cap <= _LARGEST_PRUNED:
        with stages("shrinking", time=0.7):
            (large if cap > _SMALL else small).improve(int(cap), _PATIENCE)
    with stages("shrinking"):
        small.improve(readable, _PATIENCE if readable < cap else _PATIENCE_AT_A_SMALL_CAP)


def _more_validation(job: Job) -> Sample:
    teacher = job.teacher
    codes = unasked_mutations(teacher, job.validation.codes, _affordable(job, _MORE_VALIDATION))
    teacher.barred.update(codes)
    teacher.oracle.hold_out(codes)
    return teacher.oracle.reveal(codes)


def _enlarged(job: Job, states: float) -> Sample:
    """The training words and similar ones: enough that a search cannot learn them by heart."""
    teacher, words = job.teacher, job.training.codes
    mean_length = 1 + sum(map(len, words)) / max(len(words), 1)
    wanted = _WORDS_PER_TRANSITION * states * job.num_symbols
    count = int(min(wanted, MOST_WORDS, _MOST_SYMBOLS / mean_length))
    # Words that the checks have asked already cost nothing, so more are drawn than can be paid for.
    draws = _DRAWS_PER_WORD * _affordable(job, count)
    with job.budget.share(time=0.5):
        drawn = list(islice(similar_words(teacher, words), draws))
    usable = [code for code in dict.fromkeys(chain(words, drawn)) if code not in teacher.barred]
    return teacher.oracle.label(usable[: len(words) + count])


def _affordable(job: Job, count: int) -> int:
    """Large batches go faster than the pace so far, so allow for three times that."""
    return int(max(min(count, job.budget.queries_left, 3 * job.budget.affordable_queries), 0))
