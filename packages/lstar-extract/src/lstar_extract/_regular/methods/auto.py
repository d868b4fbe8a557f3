"""The default method: ask first, and fit automata of every size where asking does not end."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar

import numpy as np

from ..._base.hypothesis import Hypothesis
from ..._course import shares
from ..._course.result import READABLE_STATES
from ..._teacher.budget import BudgetSpent
from .active import ActiveRun, black_box_checks, merge_states
from .job import Job, Method, Outcome, Stages
from .similar import MOST_WORDS, add_validation, enlarged

# A model that is a small automaton is learned before this size, with no time spent on fitting.
_PAUSE_AT = 48
_LEAST_CEILING = 400
_CEILING_PER_STATE = 4
# About what a call of a small network costs on a CPU, in words of a large batch.
_CALL_COST = 24
_MORE_VALIDATION = 6000
_WORDS_PER_TRANSITION = 100
# With fewer, a search does little but learn the words by heart.
_LEAST_PER_TRANSITION = 25
_ALWAYS_FITTED = 800
_LARGEST_PRUNED = 8000
# Automata of up to this size need fewer words, and gain more from many tries.
_SMALL = 100
_WORDS_FOR_SMALL = 30_000
_PATIENCE = 4
_PATIENCE_AT_A_SMALL_CAP = 20


@dataclass(frozen=True, kw_only=True)
class Auto(Method):
    """Query the model as `Direct` does, fit automata of every size, and pick on validation words.

    With `max_states`, the search goes on at that size.
    """

    name: ClassVar[str] = "auto"

    def _run(self, job: Job) -> Iterator[Outcome]:
        stages, validate = Stages(job.budget), cache(partial(_add_validation, job))
        watch = _leaving_room_to_fit(job, validate)
        job.teacher.oracle.assumed_call_cost = _CALL_COST
        run = ActiveRun(job, job.teacher, "kv", black_box_checks(job))
        with stages("learning", shares.LEARNING):
            run.advance(_PAUSE_AT, watch)
            if not run.passed:
                merge_states(job, stages, shares.EARLY_MERGING)
                job.budget.report(stage="learning")
                run.advance(max(_CEILING_PER_STATE * job.max_states, _LEAST_CEILING), watch)
        yield run.outcome(stages.stop_reason)
        if run.solved:
            with stages("shrinking", shares.REST, optional=True):
                start = job.frontier.rank().up_to(_LEAST_CEILING)[-1]
                job.passive_learner(job.training).prune(start)
            return
        if run.latest is None or run.latest.num_states <= _PAUSE_AT:
            merge_states(job, stages, shares.LATE_MERGING)
        job.budget.report(stage="shrinking")
        validate()
        _fit_every_size(job, stages)
        yield run.outcome(stages.stop_reason)


def _add_validation(job: Job) -> None:
    with job.budget.share(**shares.MORE_VALIDATION):
        add_validation(job, _MORE_VALIDATION)


def _leaving_room_to_fit(job: Job, validate: Callable[[], None]) -> Callable[[Hypothesis], None]:
    """Return a watch that ends learning between rounds, unless it may prove exact."""
    budget, fair, most = job.budget, shares.BEFORE_FITTING, shares.IF_TOO_LARGE_TO_FIT
    started, seconds = budget.seconds, budget.seconds_left
    asked, queries = budget.queries, budget.queries_left

    def watch(hypothesis: Hypothesis) -> None:
        words = len(job.teacher.mutations) + min(budget.affordable_queries, MOST_WORDS)
        size = min(hypothesis.num_states, job.max_states)
        share = fair if size <= _supported(job, words) else most
        late = budget.seconds - started > share["time"] * seconds
        allowed = max(share["queries"] * queries, shares.LEARNING["queries"] * queries - MOST_WORDS)
        if budget.seconds - started > fair["time"] * seconds:
            validate()  # Later there would be too little time for it.
        if late or budget.queries - asked > allowed:
            validate()
            # The latest hypothesis is often worse for a while, so the best one speaks for it.
            if job.frontier.validation.wrong(job.frontier.rank().up_to(math.inf)[-1]).any():
                raise BudgetSpent("time" if late else "queries")

    return watch


def _supported(job: Job, words: float) -> float:
    """The most states that are worth fitting to so many words."""
    transitions = max(words / _LEAST_PER_TRANSITION, _ALWAYS_FITTED)
    return max(transitions / job.num_symbols, READABLE_STATES)


def _fit_every_size(job: Job, stages: Stages) -> None:
    """Prune the best hypothesis, and polish each size on many labelled words."""
    frontier, cap = job.frontier, job.max_states
    ranking = frontier.rank()
    size = min(max(ranking.up_to(_LARGEST_PRUNED)[-1].num_states, READABLE_STATES), 8 * cap)
    with job.budget.share(**shares.FITTING_WORDS):
        sample = enlarged(job, _WORDS_PER_TRANSITION * size * job.num_symbols)
    few = max(_WORDS_FOR_SMALL, _WORDS_PER_TRANSITION * READABLE_STATES * job.num_symbols)
    large = job.passive_learner(sample)
    small = job.passive_learner(sample.where(np.arange(len(sample)) < few))
    readable = int(min(cap, READABLE_STATES))
    start = ranking.up_to(min(_supported(job, len(sample)), _LARGEST_PRUNED))[-1]
    with stages("shrinking", shares.PRUNING_LARGE):
        start = large.prune(start, cap, least=_SMALL)
    with stages("shrinking", shares.PRUNING_SMALL):
        small.prune(
            start if start.num_states <= _SMALL else frontier.rank().up_to(_SMALL)[-1], readable
        )
    if readable < cap <= _LARGEST_PRUNED:
        with stages("shrinking", shares.IMPROVING_AT_THE_CAP):
            (large if cap > _SMALL else small).improve(int(cap), _PATIENCE)
    with stages("shrinking", shares.REST):
        small.improve(readable, _PATIENCE if readable < cap else _PATIENCE_AT_A_SMALL_CAP)
