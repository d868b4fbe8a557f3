"""The default method: ask first, and fit small automata where asking does not end."""

from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

from .._base.sample import Sample
from .._checks.mutations import mutations_of
from .._learners.passive import LARGEST_PRUNED
from .job import Job
from .querying import ActiveRun, black_box_checks, passive_learner

# A model that is a small automaton is learned before this size, with no time spent on fitting.
_PAUSE_AT = 48
_MERGED_STATES = 16
_PATIENCE = 30
_MUTATIONS_PER_TRANSITION = 100
_MOST_MUTATIONS = 10_000
# About what a call of a small network costs on a CPU, in words of a large batch.
_CALL_COST = 24


@dataclass(frozen=True, kw_only=True)
class Auto:
    """Query the model as `Direct` does, fit small automata to its answers, and pick on validation.

    With `max_states`, most of the budget goes to a search at that size.
    """

    name: ClassVar[str] = "auto"
    _asks_empty_word: ClassVar[bool] = True
    _labelling_share: ClassVar[float] = 0.4
    _tolerance: ClassVar[float] = 0.001

    def _check_model(self, model: object) -> None:
        """Any model will do."""

    def _run(self, job: Job) -> None:
        budget, capped = job.budget, job.max_states < LARGEST_PRUNED
        # Asking ahead wastes queries, which a slow model or a tight budget cannot spare.
        job.teacher.oracle.call_cost = min(_CALL_COST, budget.affordable_queries / 1000)
        # Fitting takes a few seconds whatever the model, which a short run cannot spare.
        fitting = 0.5 if capped else min(0.1, budget.seconds_left / 400)
        run = ActiveRun(job, job.teacher, "kv", black_box_checks(job))
        with job.stage("learning", time=1 - fitting, queries=0.75 if capped else 1.0):
            run.advance(_PAUSE_AT)
            if not run.passed:
                # A few hundred words cannot tell a fidelity of 0.98 from one of 0.99.
                more = _labelled_mutations(job, job.validation, _MOST_MUTATIONS // 2, share=0.06)
                job.add_validation(more)
                with job.stage("merging", time=fitting / 2, optional=True):
                    passive_learner(job, job.training).merge(_MERGED_STATES)
                budget.report(stage="learning")
                run.advance(max(job.max_states, LARGEST_PRUNED))
        run.conclude()
        with job.stage("shrinking", optional=run.solved):
            search = capped and not run.solved
            learner = passive_learner(job, _enlarged(job) if search else job.training)
            with job.stage("shrinking", time=0.7 if search else 1.0, optional=run.solved):
                learner.prune(job.frontier.up_to(LARGEST_PRUNED)[-1].transitions, job.max_states)
            if search:
                learner.adopt(job.frontier.up_to(job.max_states)[-1].transitions)
                learner.improve(int(job.max_states), _PATIENCE)


def _enlarged(job: Job) -> Sample:
    """The training words and mutations of them: enough that a search cannot learn them by heart."""
    transitions = int(job.max_states) * job.num_symbols
    count = min(_MOST_MUTATIONS, _MUTATIONS_PER_TRANSITION * transitions)
    return job.training + _labelled_mutations(job, job.training, count, share=0.3)


def _labelled_mutations(job: Job, source: Sample, count: int, share: float) -> Sample:
    """Label up to `count` mutations that are not among the given words, on a budget share."""
    teacher = job.teacher
    given = {*teacher.barred, *job.training.codes, *job.validation.codes}
    drawn = islice(mutations_of(source.codes, teacher.oracle.codec.letters, teacher.rng), count)
    with job.budget.share(time=share, queries=share):
        return teacher.oracle.label([code for code in dict.fromkeys(drawn) if code not in given])
