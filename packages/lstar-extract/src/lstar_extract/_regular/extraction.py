"""`extract`: label the words, learn within the budget, label unasked words, and score."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real

import numpy as np

from dfa_core import Automaton

from .._base.codes import Code, Codec
from .._base.errors import CacheRefused, ExtractionError, require_count
from .._base.hypothesis import Hypothesis
from .._base.labels import LabelTable
from .._base.protocols import Label, Model, Predictor
from .._base.sample import Sample
from .._course.split import WordSplit, split_words
from .._teacher.budget import Budget, BudgetSpent, Progress
from .._teacher.oracle import Oracle
from .checks.stretching import gives_way
from .frontier import Frontier
from .methods import resolve_method
from .methods.job import Job, Method, Outcome
from .methods.similar import replacements
from .records import StopReason
from .result import Result
from .scoring import Exam, after_learning, on_refusals, score, topped_up
from .target import Target, compare_with_target, require_comparable, resolve_target
from .teacher import Teacher
from .unasked import longer_words

_LEAST_QUERIES = 10


def extract(
    model: Model,
    alphabet: Iterable[str],
    *,
    words: Iterable[Sequence[str]] | None = None,
    test_words: Iterable[Sequence[str]] | None = None,
    method: str | Method = "auto",
    accept: Label = None,
    target: str | Automaton | Model | None = None,
    max_states: int | None = None,
    max_queries: int | None = None,
    time_limit: float | None = 60.0,
    seed: int = 0,
    cache: str | os.PathLike[str] | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> Result:
    """Learn an automaton that imitates a model, and measure it on words that it never asked.

    When a budget runs out, or on Ctrl-C, the result holds the best automaton so far.

    Args:
        model: A function from a list of words (tuples of symbols) to their labels, or an adapter.
        alphabet: The symbols.
        words: Words like those that the model is used on. By default, random ones.
        test_words: The words on which fidelity is measured. By default, a fifth of `words`.
        method: "auto", "direct", "passive", "surrogate" or "whitebox", or a settings object.
        accept: The label that means acceptance. Without it, Boolean or 0/1 labels give a DFA and
            any others a MooreMachine.
        target: The intended language, as a regex, an automaton or a function like `model`.
            Learning never sees it.
        max_states: The most states that the returned automaton may have.
        max_queries: The most words to ask, of the model or the cache, for all purposes together.
        time_limit: Seconds for everything, or None. With None, a seed and a query budget always
            give the same automaton.
        seed: The seed of every random choice.
        cache: A file that keeps the model's answers across calls and crashes.
        progress: Called with a `Progress` about ten times a second.

    Raises:
        ExtractionError: A setting or a word is invalid; or the model raises, returns something
            other than one label a word, or answers an identical batch in two ways. Its `result`
            holds the best automaton so far.
        KeyboardInterrupt: Ctrl-C came before any test word had its label.
    """
    check_settings(max_states, max_queries, time_limit, seed, progress)
    budget = Budget(time_limit, max_queries, progress)
    settings, codec, rng = resolve_method(method), Codec(alphabet), np.random.default_rng(seed)
    if isinstance(model, Predictor):
        raise ExtractionError(
            f"A {type(model).__name__} gives probabilities and no labels. Use "
            "extract_probabilistic, or the command's --probabilistic."
        )
    oracle = Oracle(model, codec, budget, LabelTable(codec, accept))
    settings._check_model(model)
    intended = None if target is None else resolve_target(target, codec.alphabet)
    split = split_words(oracle, words, test_words, rng)
    with oracle.caching(cache):
        result = Extraction(oracle, split, settings, max_states or math.inf, rng).run(intended)
        if result.stop_reason != "interrupted":
            oracle.checked()
        return result


def check_settings(
    max_states: int | None,
    max_queries: int | None,
    time_limit: float | None,
    seed: int,
    progress: object,
) -> None:
    if max_states is not None:
        require_count("max_states", max_states, 1)
    if max_queries is not None:
        require_count("max_queries", max_queries, _LEAST_QUERIES)
    require_count("seed", seed, 0)
    if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) > 0):
        raise ExtractionError(
            f"time_limit must be a positive number of seconds, or None, not {time_limit!r}."
        )
    if progress and not callable(progress):
        raise ExtractionError(
            f"progress must be a function that takes a Progress, such as print, not {progress!r}."
        )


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
            if self._oracle.held and not isinstance(error, CacheRefused):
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
