"""`extract`: check the arguments, and run one extraction."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from numbers import Real

import numpy as np

from dfa_core import Automaton

from .._base.codes import Codec
from .._base.errors import ExtractionError, require_count
from .._base.labels import LabelTable
from .._base.protocols import Label, Model, Predictor
from .._course.split import split_words
from .._teacher.budget import Budget, Progress
from .._teacher.cache import AnswerCache
from .._teacher.oracle import Oracle
from .extraction import Extraction
from .methods import resolve_method
from .methods.job import Method
from .result import Result
from .target import resolve_target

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
    with ExitStack() as stack:
        if cache is not None:
            oracle.use_cache(stack.enter_context(AnswerCache(cache, model, codec)))
        return Extraction(oracle, split, settings, max_states or math.inf, rng).run(intended)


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
