"""The course of one extraction: label, learn within the budget, label unasked words, and score."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from .._base.codes import Code
from .._base.errors import ExtractionError
from .._base.hypothesis import Hypothesis
from .._base.sample import Sample
from .._course.split import WordSplit
from .._teacher.budget import BudgetSpent
from .._teacher.oracle import Oracle
from .checks.stretching import gives_way
from .exam import Exam, after_learning, topped_up
from .frontier import Frontier
from .methods.job import Job, Method, Outcome
from .methods.validation import replacements
from .notes import on_refusals
from .records import StopReason
from .result import Result
from .scoring import score
from .target import Target, compare_with_target, require_comparable
from .teacher import Teacher
from .unasked import longer_words

_TEST_SHARE = 0.25
# Kept back for scoring, and for confirming errors against a target. It is the same without a
# target, which so has no effect on learning.
_RESERVE = 0.03
# With the fresh and the longer words, the reserve may grow to these shares.
_MOST_RESERVED_QUERIES = 0.12
_RESERVED_TIME = 0.06
_MOST_RESERVED_TIME = 0.25
# Very long words make the steps that cannot be interrupted, and the scoring, take seconds.
_SECONDS_PER_SYMBOL = 3e-7
_MOST_TIME_FOR_PASSES = 0.5


class Extraction:
    """Holds what has been done so far, so that Ctrl-C or an error at any point leaves a result."""

    def __init__(
        self,
        oracle: Oracle,
        split: WordSplit,
        method: Method,
        max_states: float,
        rng: np.random.Generator,
    ) -> None:
        self._oracle = oracle
        self._split = split
        self._method = method
        self._max_states = max_states
        self._rng = rng
        longer_rng, self._fresh_rng = rng.spawn(2)
        self._longer = longer_words(oracle, split, longer_rng) if method._asks_new_words else []
        self._job: Job | None = None
        self._outcome = Outcome()
        self._exam: Exam | None = None
        self._notes: list[str] = []

    def run(self, target: Target | None) -> Result:
        """Raises `ExtractionError` with the result so far, if the model has answered at all."""
        try:
            try:
                job = self._learn(target)
                self._ask_new_words(job)
                return self._compared(self._score(self._outcome.stop_reason), target)
            except KeyboardInterrupt:
                if not self._oracle.held:
                    raise
                with self._oracle.budget.share(time=0.0):
                    return self._compared(self._score("interrupted"), target)
        except ExtractionError as error:
            if self._oracle.held:
                error.result = self._score("failed")
            raise

    def _learn(self, target: Target | None) -> Job:
        oracle, budget, split = self._oracle, self._oracle.budget, self._split
        wanted = len(self._longer) + len(split.test) * self._method._asks_new_words
        reserve = min(_RESERVE + wanted / budget.queries_left, _MOST_RESERVED_QUERIES)
        with budget.share(queries=1 - reserve):
            with budget.share(time=_TEST_SHARE, queries=_TEST_SHARE):
                oracle.check_repeatable(split.test)
                oracle.hold_out(split.test)
            oracle.reveal(split.test)
            oracle.labels.require_accept(early=True)
            require_comparable(oracle, target)
            # Label ids break ties, so the test words must not order them.
            oracle.labels.clear()
            with budget.share(time=1 - self._reserved_time()):
                self._label_other_words()
                job = self._started()
                for outcome in self._method._run(job):
                    self._outcome = outcome
        return job

    def _reserved_time(self) -> float:
        """The share of the time for the last calls of the model, and the last passes over words."""
        oracle, split = self._oracle, self._split
        left = max(oracle.budget.seconds_left, 1e-9)
        symbols = sum(map(len, (*split.training, *split.validation, *split.test)))
        calls = min(2.5 * oracle.batcher.fixed_seconds / left, _MOST_RESERVED_TIME)
        passes = min(symbols * _SECONDS_PER_SYMBOL / left, _MOST_TIME_FOR_PASSES)
        return max(_RESERVED_TIME, calls, passes)

    def _label_other_words(self) -> None:
        oracle, share = self._oracle, self._method._labelling_share
        if self._method._asks_empty_word:
            # Many models fail on it, and it is better to learn that before the time is spent.
            oracle.label([""])
        with oracle.budget.share(time=share, queries=share):
            with oracle.budget.share(time=1 / 3, queries=1 / 3):
                oracle.hold_out(self._split.validation)
            oracle.label(self._split.training)

    def _started(self, cause: str = "to fit the budget") -> Job:
        """Return the job, made from the words that have labels by now."""
        if self._job is None:
            oracle, split = self._oracle, self._split
            training = oracle.labelled(split.training)
            validation = oracle.reveal(split.validation)
            test = [code for code in split.test if code in oracle.held]
            if not oracle.labels.values:
                # Even one state needs a label, and the word that gives it cannot test it.
                oracle.ask(test[:1])
            frontier = Frontier(oracle, training, validation)
            frontier.offer(_constant(frontier.given, len(oracle.codec.letters)))
            barred = {*split.test, *validation.codes, *self._longer}
            teacher = Teacher(oracle, training.codes, self._rng, barred)
            job = Job(teacher, training, validation, test, frontier, self._max_states)
            self._notes = [*split.notes, *_shortfalls(job, split, cause)]
            self._job = job
        return self._job

    def _ask_new_words(self, job: Job) -> None:
        """Spend the reserve on words in place of the used ones, and on the longer words."""
        oracle, budget = self._oracle, job.budget
        budget.report(stage="scoring")
        if not self._method._asks_new_words:
            return
        if (unfinished := self._outcome.unfinished) is not None:
            with suppress(BudgetSpent), budget.share(time=0.25, queries=0.3):
                self._outcome = replace(self._outcome, endless=gives_way(job.teacher, unfinished))
        with budget.share(time=0.25, queries=0.3):
            more = replacements(job)
            self._hold_out(more, "new validation words")
            job.frontier.add_validation(oracle.reveal(more))
        self._exam = after_learning(oracle, job.test, self._longer)
        self._exam = topped_up(self._exam, job.teacher, self._split, self._fresh_rng)
        with budget.share(time=0.5, queries=0.6):
            self._hold_out(self._exam.fresh, "fresh test words")
        with budget.share(time=0.6, queries=0.7):
            self._hold_out(self._exam.longer, "the longer words")

    def _hold_out(self, codes: list[Code], name: str) -> None:
        self._oracle.attempt(lambda: self._oracle.hold_out(codes), name)

    def _score(self, reason: StopReason) -> Result:
        causes = {"interrupted": "as Ctrl-C came", "failed": "as the model failed"}
        job = self._started(f"{causes.get(reason)} during labelling")
        outcome = replace(
            self._outcome, stop_reason=reason, notes=(*self._notes, *self._outcome.notes)
        )
        exam = self._exam or after_learning(self._oracle, job.test, [])
        return score(job, outcome, exam, self._split, self._method.name)

    def _compared(self, result: Result, target: Target | None) -> Result:
        oracle, budget = self._oracle, self._oracle.budget
        oracle.labels.require_accept()
        comparison = None
        if target is not None:
            test = oracle.reveal(self._started().test)
            comparison = compare_with_target(oracle, target, result.automaton, test)
        return replace(
            result,
            target=comparison,
            notes=(*result.notes, *on_refusals(oracle)),
            queries=budget.queries,
            queries_sent=budget.queries_sent,
            model_calls=budget.model_calls,
            seconds=budget.seconds,
        )


def _shortfalls(job: Job, split: WordSplit, cause: str) -> list[str]:
    """Return notes on the words that the job lacks."""
    notes = []
    labelled = len(job.test), len(job.validation), len(job.training)
    given = len(split.test), len(split.validation), len(split.training)
    if labelled != given:
        parts = zip(labelled, given, ("test", "validation", "training"), strict=True)
        counts = ", ".join(f"{some:,} of {whole:,} {name}" for some, whole, name in parts)
        notes.append(f"The words were subsampled {cause}: {counts} words.")
    if not len(job.training):
        notes.append(
            "There were no training words, so nothing was fitted to words, and a pass of "
            "GivenWords, Mutations or PAC means nothing."
        )
    return notes


def _constant(sample: Sample, num_symbols: int) -> Hypothesis:
    """One state with the commonest label: the answer if no method gets to run."""
    return Hypothesis(np.zeros((1, num_symbols), dtype=np.intp), np.array([sample.commonest]))
