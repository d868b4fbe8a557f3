"""The default method: ask first, and fit automata of every size where asking does not end."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import ClassVar

from .._base.sample import Sample
from .._checks.mutations import mutations_of
from .active_run import ActiveRun, black_box_checks
from .job import Job, Outcome, Stages
from .validation import held_out, unasked_mutations

# A model that is a small automaton is learned before this size, with no time spent on fitting.
_PAUSE_AT = 48
_MERGED_STATES = 16
_LEAST_CEILING = 400
_CEILING_PER_STATE = 4
_LARGEST_PRUNED = 8000
_PATIENCE = 10
_MORE_VALIDATION = 6000
_MUTATIONS_PER_TRANSITION = 100
_MOST_SYMBOLS = 4_000_000
_MOST_MUTATIONS = 150_000
# About what a call of a small network costs on a CPU, in words of a large batch.
_CALL_COST = 24
DRAWS = 4
LQ = 0.5
LT = 0.55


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
        budget, stages = job.budget, Stages(job.budget)
        job.teacher.oracle.assumed_call_cost = _CALL_COST
        run = ActiveRun(job, job.teacher, "kv", black_box_checks(job))
        # A small hypothesis may yet prove exact, so it may spend nearly everything.
        with stages("learning", time=0.85, queries=0.9):
            run.advance(_PAUSE_AT)
        yield run.outcome(stages.stop_reason)
        if not run.passed:
            with stages("merging", time=0.5, optional=True):
                job.passive_learner(job.training).merge(_MERGED_STATES)
        if not run.passed and stages.stop_reason == "converged":
            with stages(
                "learning",
                time=LT,
                queries=max(LQ, 1 - _MOST_MUTATIONS / max(budget.queries_left, 1)),
            ):
                run.advance(max(_CEILING_PER_STATE * job.max_states, _LEAST_CEILING))
        yield run.outcome(stages.stop_reason)
        if run.solved:
            with stages("shrinking", optional=True):
                start = job.frontier.rank().up_to(_LEAST_CEILING)[-1]
                job.passive_learner(job.training).prune(start)
            return
        with stages("shrinking"):
            _fit_every_size(job, stages)
        yield run.outcome(stages.stop_reason)


def _fit_every_size(job: Job, stages: Stages) -> None:
    """Prune the best hypothesis, and polish each size, on many words like the given ones."""
    teacher, frontier = job.teacher, job.frontier
    with job.budget.share(time=0.08, queries=0.1):
        # A few hundred words cannot tell a fidelity of 0.98 from one of 0.99.
        more = unasked_mutations(teacher, job.validation.codes, _affordable(job, _MORE_VALIDATION))
        frontier.add_validation(held_out(teacher, more))
    start = frontier.rank().up_to(_LARGEST_PRUNED)[-1]
    with job.budget.share(time=0.45):
        sample = _enlarged(job, max(start.num_states, _PAUSE_AT))
    learner = job.passive_learner(sample)
    capped = job.max_states <= _LARGEST_PRUNED
    with stages("shrinking", time=0.7 if capped else 1.0):
        learner.prune(start, job.max_states)
    for small in frontier.rank().up_to(_MERGED_STATES):
        learner.adopt(small)
    if capped:
        learner.improve(int(job.max_states), _PATIENCE)


def _enlarged(job: Job, states: int) -> Sample:
    """The training words and mutations of them: enough that a search cannot learn them by heart."""
    words = job.training.codes
    mean_length = 1 + sum(map(len, words)) / max(len(words), 1)
    wanted = _MUTATIONS_PER_TRANSITION * states * job.num_symbols
    count = int(min(wanted, _MOST_MUTATIONS, _MOST_SYMBOLS / mean_length))
    teacher = job.teacher
    drawn = mutations_of(words, teacher.oracle.codec.letters, teacher.rng)
    # Those that the checks have asked already cost nothing.
    distinct = dict.fromkeys(chain(words, islice(drawn, DRAWS * _affordable(job, count))))
    usable = [code for code in distinct if code not in teacher.barred]
    return teacher.oracle.label(usable[: len(words) + count])


def _affordable(job: Job, count: int) -> int:
    return int(max(min(count, job.budget.queries_left, 3 * job.budget.affordable_queries), 0))
