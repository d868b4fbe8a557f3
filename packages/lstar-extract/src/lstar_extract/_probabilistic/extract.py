"""`extract_probabilistic`: check the arguments, and run one extraction."""

import os
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from .._base.codes import Codec
from .._base.protocols import Model
from .._course.extraction import checked_budget
from .._teacher.budget import Progress
from .._teacher.distributions import PrefixOracle
from .result import ProbabilisticResult
from .words import Words, forgetting


def extract_probabilistic(
    model: Model,
    alphabet: Iterable[str],
    *,
    words: Iterable[Sequence[str]] | None = None,
    test_words: Iterable[Sequence[str]] | None = None,
    max_states: int | None = None,
    max_queries: int | None = None,
    time_limit: float | None = 60.0,
    seed: int = 0,
    cache: str | os.PathLike[str] | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> ProbabilisticResult:
    """Learn a probabilistic automaton that imitates a language model, and measure how closely.

    When a budget runs out, or on Ctrl-C, the result holds the best automaton so far.

    Args:
        model: A function from a list of N prefixes (tuples of symbols) to an array [N, K + 1] of
            next-symbol probabilities, in the alphabet's order with the end of the word last. Or
            an adapter, such as `HuggingFaceLanguageModel`.
        alphabet: The K symbols.
        words: Words like those that the model is used on, with their repeats. By default they are
            sampled from the model, and cut off at 100 symbols.
        test_words: The words on which fidelity is measured. By default, a fifth of `words`.
        max_states: The most states that the returned automaton may have. Without it, the search
            for an approximation goes up to about 160, and that for an exact match up to 2,000.
        max_queries: The most prefixes to ask, of the model or the cache, for all purposes
            together. Without it, about 100,000 are asked.
        time_limit: Seconds for everything, or None. With None, a seed always gives the same
            automaton.
        seed: The seed of every random choice.
        cache: A file that keeps the model's answers across calls and crashes.
        progress: Called with a `Progress` about ten times a second. Its `validation` is one minus
            the least mean total variation distance so far.

    Raises:
        ExtractionError: A setting or a word is invalid; or the model raises, returns something
            other than probabilities of the right width, or answers a prefix in two ways. Its
            `result` holds the best automaton so far.
        KeyboardInterrupt: Ctrl-C came before the model's first answer.
    """
    from .extraction import Probabilistic  # numba takes long to load

    budget = checked_budget(max_states, max_queries, time_limit, seed, progress)
    oracle, rng = PrefixOracle(model, Codec(alphabet), budget), np.random.default_rng(seed)
    parts = Words(oracle, words, test_words, rng)
    with forgetting(model):
        return Probabilistic(oracle, parts, max_states, rng).run(cache)
