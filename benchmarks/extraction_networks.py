"""The extraction benchmark's races on neural networks."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from benchmarks import extraction_peer as peer
from benchmarks.extraction_automata import random_dfa
from benchmarks.extraction_models import Case, bert, gru, widened
from dfa_core import DFA, MooreMachine
from icl_data import language, make_words
from lstar_extract import Fidelity, evaluate, extract
from seq_models.hf import ClassifierTraining

LONG_RUN = 60.0
EQUAL_TIME = 6.0
LADDER = (0.75, 1.5, 3.0, 6.0, 12.0, 24.0)
CAP = 30
# `extract` needs test words of its own; they and their labelling count against its time.
_OWN_TEST_WORDS = 100


@dataclass(frozen=True)
class Score:
    states: int
    fidelity: Fidelity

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
        self._ours: dict[tuple[float, int | None], Score] = {}

    def ours(self, seconds: float, max_states: int | None = None) -> Score:
        case = self.case
        if (seconds, max_states) not in self._ours:
            result = extract(
                case.adapter,
                case.alphabet,
                words=case.words,
                test_words=case.scoring[:: len(case.scoring) // _OWN_TEST_WORDS],
                accept=case.accept,
                max_states=max_states,
                time_limit=seconds,
            )
            self._ours[seconds, max_states] = self._score(result.automaton)
        return self._ours[seconds, max_states]

    @cached_property
    def short_runs(self) -> dict[bool, Score]:
        """AALpy in `EQUAL_TIME`, with its own cache (True) and with a whole-word one."""
        return {own: self.best(self._aalpy(own, EQUAL_TIME).hypotheses) for own in (True, False)}

    @cached_property
    def long_run(self) -> peer.Trace:
        """AALpy for at most `LONG_RUN`, with the cache that did better in the short runs."""
        own = max(self.short_runs, key=lambda own: self.short_runs[own].fidelity.rate)
        return self._aalpy(own, LONG_RUN)

    def best(self, hypotheses: list[DFA]) -> Score:
        """Choose on the validation words, the later hypothesis in a tie, and score the choice."""
        truth = np.array([self._labels[word] for word in self._validation])
        hits = [np.sum(dfa.accepts_many(self._validation) == truth) for dfa in hypotheses[::-1]]
        return self._score(hypotheses[-1 - int(np.argmax(hits))].minimize())

    def _aalpy(self, own_cache: bool, seconds: float) -> peer.Trace:
        case, tests = self.case, peer.like_the_words(self._training, seed=0)
        return peer.learn(case.subject, case.alphabet, tests, own_cache=own_cache, seconds=seconds)

    def _score(self, automaton: DFA | MooreMachine) -> Score:
        fidelity = evaluate(automaton, lambda ws: [self._labels[w] for w in ws], self.case.scoring)
        return Score(automaton.num_states, fidelity)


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
    ours, theirs = one.ours(EQUAL_TIME), one.short_runs
    figures = f"{one.case.accuracy:.3f}", f"{ours.fidelity.majority:.3f}"
    return [one.case.name, *figures, str(ours), str(theirs[True]), str(theirs[False])]


def sooner(one: Race) -> list[str]:
    goal, taken = one.best(one.long_run.hypotheses), one.long_run.seconds
    theirs = [one.case.name, f"{taken:.0f} s", str(goal)]
    for seconds in LADDER:
        if (ours := one.ours(seconds)).fidelity.rate >= goal.fidelity.rate:
            return [*theirs, f"{seconds:g} s", str(ours), f"{taken / seconds:.1f}x"]
    return [*theirs, f"not in {seconds:g} s", str(ours), "-"]


def capped(one: Race) -> list[str]:
    first = one.long_run.hypotheses[: 4 * CAP]
    small = [dfa for dfa in first if dfa.minimize().num_states <= CAP]
    return [one.case.name, str(one.ours(EQUAL_TIME, CAP)), str(one.best(small))]
