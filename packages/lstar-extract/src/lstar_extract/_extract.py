"""`extract`: set the test words aside, label, run a method within the budget, and score."""

import math
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import TypeVar

import numpy as np

from dfa_core import Automaton

from ._base.codes import Code, Codec
from ._base.errors import ExtractionError, require_count
from ._base.hypothesis import Hypothesis
from ._base.labels import LabelTable
from ._base.protocols import Label, Model
from ._base.sample import Sample
from ._methods import resolve_method
from ._methods.job import Job, Method
from ._results.result import Result
from ._results.scoring import score
from ._results.target import resolve_target
from ._selection.frontier import Frontier
from ._teacher.budget import Budget, Progress
from ._teacher.oracle import Oracle
from ._teacher.split import WordSplit, split_words
from ._teacher.teacher import Teacher

T = TypeVar("T")

_LEAST_QUERIES = 10
_TEST_SHARE = 0.25
# Kept back for scoring, and for confirming errors against a target. It is the same without a
# target, which so has no effect on learning.
_RESERVE = 0.03


def extract(
    model: Model,
    alphabet: Iterable[str],
    *,
    words: Iterable[Sequence[str]] | None = None,
    test_words: Iterable[Sequence[str]] | None = None,
    method: str | Method = "auto",
    accept: Label = None,
    target: str | Automaton | None = None,
    max_states: int | None = None,
    max_queries: int | None = None,
    time_limit: float | None = 60.0,
    seed: int = 0,
    progress: Callable[[Progress], object] | None = None,
) -> Result:
    """Learn an automaton that imitates a model, and measure it on held-out words.

    When a budget runs out, or on Ctrl-C, the result holds the best automaton so far.

    Args:
        model: A function from a list of words (tuples of symbols) to their labels, or an adapter.
        alphabet: The symbols.
        words: Words like those that the model is used on. By default, random ones.
        test_words: The words on which fidelity is measured. By default, a fifth of `words`.
        method: "auto", "direct", "passive", "surrogate" or "whitebox", or a settings object.
        accept: The label that means acceptance. Without it, Boolean or 0/1 labels give a DFA and
            any others a MooreMachine.
        target: The intended language, as a regex or an automaton. Learning never sees it.
        max_states: The most states that the returned automaton may have.
        max_queries: The most words to send to the model, for all purposes together.
        time_limit: Seconds for everything, or None. With None, a seed and a query budget always
            give the same automaton.
        seed: The seed of every random choice.
        progress: Called with a `Progress` about ten times a second.

    Raises:
        ExtractionError: A setting or a word is invalid; or the model raises, returns something
            other than one label a word, or answers an identical batch in two ways.
        KeyboardInterrupt: Ctrl-C came before any test word had its label.
    """
    _check_settings(max_states, max_queries, time_limit, seed, progress)
    budget = Budget(time_limit, max_queries, progress)
    settings, codec, rng = resolve_method(method), Codec(alphabet), np.random.default_rng(seed)
    oracle = Oracle(model, codec, budget, LabelTable(codec, accept))
    settings._check_model(model)
    intended = None if target is None else resolve_target(target, codec.alphabet)
    split = split_words(oracle, words, test_words, rng)
    with budget.share(time=1 - _RESERVE, queries=1 - _RESERVE):
        interrupted = _label_test_words(oracle, split.test)
        oracle.labels.require_accept(early=True)
        if intended is not None:
            oracle.labels.comparable(intended, "target")
        held_out = oracle.set_aside()
        interrupted = interrupted or _label_other_words(oracle, split, settings)
        job, late = _despite_ctrl_c(
            lambda: _start_job(oracle, split, held_out, max_states or math.inf, rng)
        )
        job.notes += _shortfalls(job, split, interrupted)
        try:
            if interrupted or late:
                job.stop_reason = "interrupted"
            else:
                settings._run(job)
        except KeyboardInterrupt:
            job.stop_reason = "interrupted"
    try:
        return _finish(job, settings, split, intended)
    except KeyboardInterrupt:
        job.stop_reason = "interrupted"
        return _finish(job, settings, split, intended)


def _check_settings(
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


def _despite_ctrl_c(step: Callable[[], T]) -> tuple[T, bool]:
    """Run a step that no result can do without, again if Ctrl-C comes; return whether it came."""
    try:
        return step(), False
    except KeyboardInterrupt:
        return step(), True


def _label_test_words(oracle: Oracle, codes: Sequence[Code]) -> bool:
    """Label as many as their share of the budget allows, and return whether Ctrl-C came."""
    try:
        with oracle.budget.share(time=_TEST_SHARE, queries=_TEST_SHARE):
            oracle.check_repeatable(codes)
            oracle.label(codes)
    except KeyboardInterrupt:
        if not oracle.answers:
            raise
        return True
    return False


def _label_other_words(oracle: Oracle, split: WordSplit, method: Method) -> bool:
    """Label as many as the method's share of the budget allows; return whether Ctrl-C came."""
    share = method._labelling_share
    try:
        if method._asks_empty_word:
            # Many models fail on it, and it is better to learn that before the time is spent.
            oracle.label([""])
        with oracle.budget.share(time=share, queries=share):
            with oracle.budget.share(time=1 / 3, queries=1 / 3):
                oracle.label(split.validation)
            oracle.label(split.training)
    except KeyboardInterrupt:
        return True
    return False


def _start_job(
    oracle: Oracle,
    split: WordSplit,
    held_out: Sequence[Code],
    max_states: float,
    rng: np.random.Generator,
) -> Job:
    training, validation = oracle.labelled(split.training), oracle.labelled(split.validation)
    frontier = Frontier(validation, training, oracle.budget)
    frontier.offer(_constant(training + validation, len(oracle.codec.letters)))
    teacher = Teacher(oracle, training.codes, rng, {*split.test, *validation.codes})
    return Job(teacher, training, validation, held_out, frontier, max_states, list(split.notes))


def _shortfalls(job: Job, split: WordSplit, interrupted: bool) -> list[str]:
    """Return notes on the words that the job lacks."""
    notes = []
    labelled = len(job.held_out), len(job.validation), len(job.training)
    given = len(split.test), len(split.validation), len(split.training)
    if labelled != given:
        parts = zip(labelled, given, ("test", "validation", "training"), strict=True)
        counts = ", ".join(f"{some:,} of {whole:,} {name}" for some, whole, name in parts)
        cause = "as Ctrl-C came during labelling" if interrupted else "to fit the budget"
        notes.append(f"The words were subsampled {cause}: {counts} words.")
    if not len(job.training):
        notes.append(
            "There were no training words, so nothing was fitted to words, and a pass of "
            "GivenWords, Mutations or PAC means nothing."
        )
    return notes


def _finish(job: Job, method: Method, split: WordSplit, target: Automaton | None) -> Result:
    """Score the job. After Ctrl-C the model is asked nothing more."""
    with job.budget.share(time=0.0 if job.stop_reason == "interrupted" else 1.0):
        job.budget.report(stage="scoring")
        return score(job, method, split.test_source, target)


def _constant(sample: Sample, num_symbols: int) -> Hypothesis:
    """One state with the commonest label: the answer if no method gets to run."""
    return Hypothesis(np.zeros((1, num_symbols), dtype=np.intp), np.array([sample.commonest]))
