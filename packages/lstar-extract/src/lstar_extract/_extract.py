"""`extract`: check the settings, and run the extraction that they call for."""

import math
import os
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from dfa_core import Automaton, MemoryAutomaton

from ._base.codes import Codec
from ._base.errors import ExtractionError
from ._base.labels import LabelTable
from ._base.protocols import Label, Model
from ._course.extraction import checked_budget
from ._course.split import split_words
from ._regular.extraction import Regular
from ._regular.methods import resolve_method
from ._regular.methods.job import Method
from ._regular.result import Result
from ._regular.target import resolve_target
from ._teacher.budget import Progress
from ._teacher.oracle import Oracle


def extract(
    model: Model,
    alphabet: Iterable[str],
    *,
    words: Iterable[Sequence[str]] | None = None,
    test_words: Iterable[Sequence[str]] | None = None,
    longer_words: Iterable[Sequence[str]] | None = None,
    method: str | Method = "auto",
    memory: bool = False,
    accept: Label = None,
    target: str | Automaton | MemoryAutomaton | Model | None = None,
    max_states: int | None = None,
    max_queries: int | None = None,
    time_limit: float | None = 60.0,
    seed: int = 0,
    cache: str | os.PathLike[str] | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> Result:
    """Learn an automaton that imitates a model, and measure it on held-out words.

    When a budget runs out, or on Ctrl-C, the result holds the best automaton so far.

    Args:
        model: A function from a list of words (tuples of symbols) to their labels, or an adapter.
        alphabet: The symbols.
        words: Words like those that the model is used on. By default, random ones.
        test_words: The words on which fidelity is measured. By default, a fifth of `words`.
        longer_words: The words on which `fidelity_longer` is measured, and which are kept from
            learning. By default, `words` are joined end to end, or random ones are drawn.
        method: "auto", "direct", "passive", "surrogate" or "whitebox", or a settings object.
        memory: Let machines with counters or a stack compete too. See `Result.memory`.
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
    budget = checked_budget(max_states, max_queries, time_limit, seed, progress)
    settings, codec, rng = resolve_method(method), Codec(alphabet), np.random.default_rng(seed)
    if not isinstance(memory, bool):
        raise ExtractionError(f"memory must be True or False, not {memory!r:.80}.")
    oracle = Oracle(model, codec, budget, LabelTable(codec, accept))
    settings._check_model(model)
    intended = None if target is None else resolve_target(target, codec.alphabet)
    split = split_words(oracle, words, test_words, longer_words, rng)
    kind = Regular
    if memory:
        from ._memory.extraction import WithMemory  # numba takes long to load

        kind = WithMemory
    return kind(oracle, split, settings, intended, max_states or math.inf, rng).run(cache)
