"""The extraction benchmark's races on neural networks."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import cache, cached_property
from types import ModuleType

import numpy as np

import lstar_extract
from benchmarks import extraction_peer as peer
from benchmarks.extraction_automata import random_dfa
from benchmarks.extraction_models import Case, bert, gru, widened
from dfa_core import Automaton, Word
from icl_data import language, make_words
from lstar_extract import Fidelity, Result, evaluate
from seq_models.hf import ClassifierTraining

LONG_RUN = 40.0
EQUAL_TIME = 6.0
LADDER = (1.5, 3.0, 6.0, 8.0, 12.0, 24.0)
CAP = 30
# `extract` needs test words of its own; they and their labelling count against its time.
_OWN_TEST_WORDS = 100


@dataclass(frozen=True)
class Found:
    """An automaton, and every word whose label the run that found it has seen."""

    automaton: Automaton
    asked: Container[Word]


@dataclass(frozen=True)
class Score:
    states: int
    fidelity: Fidelity

    @property
    def errors(self) -> int:
        return round((1 - self.fidelity.rate) * self.fidelity.count)

    def __str__(self) -> str:
        fidelity = self.fidelity
        return f"{fidelity.rate:.3f} ({fidelity.low:.3f}-{fidelity.high:.3f}), {self.states:,}"


class Race:
    """Both libraries on one network. Every run is made once, when first needed."""

    def __init__(self, case: Case) -> None:
        self.case = case
        order = np.random.default_rng(0).permutation(len(case.words))
        words = [case.words[index] for index in order]
        self._validation, self._training = words[: len(words) // 5], words[len(words) // 5 :]
        asked = [*case.scoring, *self._validation]
        self._labels = {
            w: x == case.accept for w, x in zip(asked, case.adapter(asked), strict=True)
        }
        self._ours: dict[tuple[float, int | None], Found] = {}

    def extract(
        self, package: ModuleType, model: Callable[[list[Word]], object], **limits: float | None
    ) -> tuple[Result, set[Word]]:
        """Run a version of lstar-extract, and return every word that it sent to the model too."""
        case, asked = self.case, set[Word]()

        def recorded(words: list[Word]) -> object:
            asked.update(words)
            return model(words)

        result = package.extract(
            package.FunctionModel(recorded, max_length=case.adapter.longest_word(case.alphabet)),
            case.alphabet,
            words=case.words,
            test_words=case.scoring[:: len(case.scoring) // _OWN_TEST_WORDS],
            accept=case.accept,
            **limits,
        )
        return result, asked

    def ours(self, seconds: float, max_states: int | None = None) -> Found:
        if (seconds, max_states) not in self._ours:
            result, asked = self.extract(
                lstar_extract, self.case.adapter, max_states=max_states, time_limit=seconds
            )
            self._ours[seconds, max_states] = Found(result.automaton, asked)
        return self._ours[seconds, max_states]

    @cached_property
    def short_runs(self) -> dict[bool, Found]:
        """AALpy in `EQUAL_TIME`, with its own cache (True) and with a whole-word one."""
        return {own: self.best(self._aalpy(own, EQUAL_TIME)) for own in (True, False)}

    @cached_property
    def long_run(self) -> peer.Trace:
        """AALpy for at most `LONG_RUN`, with the cache that did better in the short runs."""
        own, whole = self.scores(*self.short_runs.values())
        return self._aalpy(own.fidelity.rate >= whole.fidelity.rate, LONG_RUN)

    def best(self, trace: peer.Trace, max_states: int | None = None) -> Found:
        """Choose a hypothesis on the validation words, the later one in a tie."""
        hypotheses, words = trace.hypotheses, self._validation
        if max_states is not None:
            first = hypotheses[: 4 * max_states]
            hypotheses = [dfa for dfa in first if dfa.minimize().num_states <= max_states]
        truth = np.array([self._labels[word] for word in words])
        hits = [np.sum(dfa.accepts_many(words) == truth) for dfa in hypotheses[::-1]]
        return Found(hypotheses[-1 - int(np.argmax(hits))].minimize(), trace.asked)

    def scores(self, *rivals: Found) -> list[Score]:
        """Score automata side by side, on the words that none of their runs asked."""
        words = [w for w in self.case.scoring if not any(w in found.asked for found in rivals)]
        labels = self._labels
        return [
            Score(a.num_states, evaluate(a, lambda batch: [labels[w] for w in batch], words))
            for a in (found.automaton for found in rivals)
        ]

    def _aalpy(self, own_cache: bool, seconds: float) -> peer.Trace:
        case, tests = self.case, peer.like_the_words(self._training, seed=0)
        return peer.learn(case.subject, case.alphabet, tests, own_cache=own_cache, seconds=seconds)


@cache
def race(name: str) -> Race:
    brief = ClassifierTraining(epochs=5, warmup_steps=50)
    if name == "bert":
        data = make_words("tomita-3", seed=1)
        return Race(bert("BERT, Tomita 3", data, ClassifierTraining(epochs=40)))
    if name == "chance":
        data = make_words("tomita-6", seed=0)
        return Race(bert("BERT, Tomita 6", data, ClassifierTraining(epochs=60)))
    if name == "gru":
        data = make_words(random_dfa(20, seed=0), seed=1)
        return Race(gru("GRU, a random DFA of 20 states", data, steps=1200))
    if name == "wide":
        data = make_words(widened(language("tomita-4"), 64), seed=1)
        return Race(bert("BERT, Tomita 4 over 64 symbols", data, brief))
    data = make_words("tomita-4", lengths=[100], per_length=2000, near_misses=0.0, seed=1)
    return Race(bert("BERT, Tomita 4, words of 100", data, brief))


def equal_time(one: Race) -> list[str]:
    scores = one.scores(one.ours(EQUAL_TIME), *one.short_runs.values())
    words = scores[0].fidelity
    figures = f"{one.case.accuracy:.3f}", f"{words.count:,}", f"{words.majority:.3f}"
    return [one.case.name, *figures, *map(str, scores)]


def sooner(one: Race) -> list[str]:
    peer_best, taken = one.best(one.long_run), one.long_run.seconds
    for seconds in LADDER:
        theirs, ours = one.scores(peer_best, one.ours(seconds))
        row = [one.case.name, f"{ours.fidelity.count:,}", f"{taken:.0f} s", str(theirs)]
        if ours.fidelity.rate >= theirs.fidelity.rate:
            return [*row, f"{seconds:g} s", str(ours), f"{taken / seconds:.1f}x"]
    return [*row, f"not in {seconds:g} s", str(ours), "-"]


def capped(one: Race) -> list[str]:
    scores = one.scores(one.ours(EQUAL_TIME, CAP), one.best(one.long_run, CAP))
    return [one.case.name, f"{scores[0].fidelity.count:,}", *map(str, scores)]
