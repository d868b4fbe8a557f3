"""AALpy's KV learner, set up to do as well as it can beside lstar-extract.

It gets the same words and the same kinds of equivalence test, a model call with no tokenizer or
adapter in the way, and the choice of its best hypothesis on validation words. Its clock runs only
while it learns or the model answers: running and recording hypotheses is free.
"""

import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from aalpy.base import SUL
from aalpy.learning_algs import run_KV

from dfa_core import DFA, Word

Tests = Callable[[Callable[[], DFA]], Iterable[Word]]
"""From a way to get the hypothesis, for checks that need it, to the words to try."""


@dataclass(frozen=True)
class Subject:
    """A model as AALpy asks it: about one word, or about a word and its prefixes in one call."""

    label: Callable[[Word], bool]
    label_prefixes: Callable[[Word], list[bool]]


@dataclass
class Trace:
    """The hypotheses in order, the distinct words labelled, and the time on AALpy's clock."""

    hypotheses: list[DFA] = field(default_factory=list)
    asked: Collection[Word] = ()
    seconds: float = 0.0


class _OutOfTime(Exception):
    pass


class _System(SUL):  # type: ignore[misc]
    """AALpy's own cache needs the label of every prefix; a whole-word cache needs only the last."""

    def __init__(self, subject: Subject, whole_words: bool, seconds: float) -> None:
        super().__init__()
        self.answers: dict[Word, bool] = {}
        self.started = time.monotonic()
        self.model_seconds = 0.0
        self._subject, self._whole_words, self._seconds = subject, whole_words, seconds

    def query(self, word: Sequence[str]) -> list[bool]:
        word, before = tuple(word), time.monotonic()
        if before - self.started > self._seconds:
            raise _OutOfTime
        if self._whole_words or not word:
            if word not in self.answers:
                self.answers[word] = self._subject.label(word)
            labels = [self.answers[word]]
        else:
            labels = self._subject.label_prefixes(word)
            labels = [self.answers.setdefault(word[: i + 1], x) for i, x in enumerate(labels)]
        self.model_seconds += time.monotonic() - before
        return labels

    def pre(self) -> None:
        """KV and the check below ask whole words, so nothing is ever stepped."""

    post = step = pre


class _Check:
    num_queries = num_steps = 0

    def __init__(self, system: _System, alphabet: Word, tests: Tests, trace: Trace) -> None:
        self.sul = self._system = system
        self._alphabet, self._tests, self._trace = alphabet, tests, trace

    def find_cex(self, hypothesis: Any) -> Word | None:
        system, entered = self._system, time.monotonic()
        asking, started = system.model_seconds, system.started
        kept, automaton = self._trace.hypotheses, partial(_as_dfa, hypothesis, self._alphabet)
        # Every small hypothesis is kept, and of the large ones one for each 0.5% of growth.
        if not kept or hypothesis.size >= 1.005 * kept[-1].num_states:
            kept.append(automaton())
        try:
            for word in self._tests(automaton):
                state = hypothesis.initial_state
                for symbol in word:
                    state = state.transitions[symbol]
                if (label := system.answers.get(word)) is None:
                    system.started = _rewound(started, entered, system.model_seconds - asking)
                    label = self.sul.query(word)[-1]
                if label != state.is_accepting:
                    return word
            kept.append(automaton())
            return None
        finally:
            system.started = _rewound(started, entered, system.model_seconds - asking)


def _rewound(started: float, entered: float, asking: float) -> float:
    """Move the clock's start so that, of the time since `entered`, only `asking` counts."""
    return started + time.monotonic() - entered - asking


def _as_dfa(hypothesis: Any, alphabet: Word) -> DFA:
    number = {state: index for index, state in enumerate(hypothesis.states)}
    table = [[number[state.transitions[symbol]] for symbol in alphabet] for state in number]
    accepting = [index for state, index in number.items() if state.is_accepting]
    return DFA(alphabet, table, accepting, number[hypothesis.initial_state])


def learn(
    subject: Subject, alphabet: Word, tests: Tests, *, own_cache: bool, seconds: float = math.inf
) -> Trace:
    """Run KV with AALpy's own prefix cache, or with a cache of whole words in its place."""
    system, trace = _System(subject, not own_cache, seconds), Trace()
    with suppress(_OutOfTime):
        check = _Check(system, alphabet, tests, trace)
        run_KV(
            list(alphabet), system, check, "dfa", cache_and_non_det_check=own_cache, print_level=0
        )
    trace.asked, trace.seconds = system.answers, time.monotonic() - system.started
    return trace


def like_the_words(words: Sequence[Word], seed: int) -> Tests:
    """The words, then their prefixes, then splices of them, as `auto` begins its own chain."""
    prefixes = {word[:end] for word in words for end in range(len(word))} - set(words)
    known = [*sorted(words, key=len), *sorted(sorted(prefixes), key=len)]
    rng = np.random.default_rng(seed)

    def tests(_: Callable[[], DFA]) -> Iterator[Word]:
        yield from known
        for _round in range(10_000):
            first, second = (words[i] for i in rng.integers(len(words), size=2))
            cut = int(rng.integers(len(first) + 1))
            known.append(first[:cut] + second[cut:])
            yield known[-1]

    return tests


def random_wp(words: Sequence[Word], seed: int) -> Tests:
    """The words, then as many random Wp tests as `RandomWp()` makes, and of the same shape.

    AALpy's own random Wp oracle compares every pair of states in every round, which would
    dominate its time.
    """
    ordered, rng = sorted(words, key=len), np.random.default_rng(seed)

    def tests(hypothesis: Callable[[], DFA]) -> Iterator[Word]:
        yield from ordered
        automaton = hypothesis()
        alphabet, suffixes = automaton.alphabet, automaton.separating_suffixes()
        cover = [(*word, x) for word in automaton.access_words().values() for x in alphabet]
        order = rng.permutation(len(cover))
        for turn in range(1000 + 10 * len(cover)):
            steps = rng.integers(len(alphabet), size=rng.geometric(1 / 4) - 1)
            middle = tuple(alphabet[index] for index in steps)
            yield cover[order[turn % len(cover)]] + middle + suffixes[rng.integers(len(suffixes))]

    return tests
