"""Filling the frontier: prune the best hypothesis, and polish each size on many labelled words."""

from itertools import chain, islice

import numpy as np

from ..._base.sample import Sample
from ..records import READABLE_STATES
from .job import Job, Stages
from .similar import similar_words
from .validation import unasked_mutations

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
