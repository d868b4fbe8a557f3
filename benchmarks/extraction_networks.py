"""The extraction benchmark's races on neural networks. `compare` scores both libraries."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from benchmarks import extraction_peer as peer
from benchmarks.extraction_models import NETWORKS
from dfa_core import Automaton, MemoryAutomaton, Word
from lstar_extract import Fidelity, FunctionModel, compare, extract

LONG_RUN = 40.0
SHORT_RUN = LONG_RUN / 5
SEEDS = range(3)
CAP = 30
# `extract` needs test words of its own; they and their labelling count against its time.
_OWN_TEST_WORDS = 100


@dataclass(frozen=True)
class Found:
    """An automaton, the test words whose labels its run has seen, and the run's other automata."""

    automaton: Automaton | MemoryAutomaton
    asked: frozenset[Word]
    frontier: tuple[Automaton | MemoryAutomaton, ...] = ()


@dataclass(frozen=True)
class Score:
    states: int
    fidelity: Fidelity

    def __str__(self) -> str:
        fidelity = self.fidelity
        guard = " unasked" * (fidelity.basis == "unasked")
        return f"{fidelity.rate:.4f} ({fidelity.low:.3f}-{fidelity.high:.3f}){guard}, {self.states}"


class Race:
    """Both libraries on one network."""

    def __init__(self, name: str) -> None:
        self._case = case = NETWORKS[name]()
        order = np.random.default_rng(0).permutation(len(case.words))
        words = [case.words[index] for index in order]
        self._validation, training = words[: len(words) // 5], words[len(words) // 5 :]
        self._truth = np.array([y == case.accept for y in case.adapter(self._validation)])
        # A result that has asked none of the test words brings their labels to `compare`.
        self._constant = extract(
            case.adapter,
            case.alphabet,
            words=training[:100],
            test_words=case.test,
            accept=case.accept,
            method="passive",
            max_states=1,
            time_limit=None,
        )

        def aalpy(own_cache: bool, seconds: float) -> peer.Trace:
            tests = peer.like_the_words(training, seed=0)
            trace = peer.learn(
                case.subject, case.alphabet, tests, own_cache=own_cache, seconds=seconds
            )
            return replace(trace, asked=self._tested(trace.asked))

        short = [self._best(aalpy(own_cache, SHORT_RUN)) for own_cache in (False, True)]
        whole, own = self._scores(*short)
        self._own_cache = own.fidelity.rate >= whole.fidelity.rate
        self._short, self._long = short[self._own_cache], aalpy(self._own_cache, LONG_RUN)
        self._ours = [self._auto(self._long.seconds / 5, seed) for seed in SEEDS]

    def in_a_fifth(self) -> list[str]:
        rivals = self._short, self._best(self._long), *self._ours
        short, long, *ours = self._scores(*rivals)
        constant = self._constant.fidelity
        unasked = constant.count - len(frozenset[Word]().union(*(run.asked for run in rivals)))
        return [
            *(f"{self._case.accuracy:.3f}", f"{constant.count:,}", f"{unasked:,}"),
            *(f"{constant.majority:.3f}", "own" if self._own_cache else "whole words"),
            *(str(short), f"{self._long.seconds:.0f} s", str(long)),
            *(f"{np.mean([score.fidelity.rate for score in ours]):.4f}", *map(str, ours)),
        ]

    def price(self) -> list[str]:
        cells, labels = [], self._constant.test_labels
        words, truth = list(labels), np.array(list(labels.values()))
        for run in self._ours:
            best = max(run.frontier, key=lambda entry: np.sum(entry.outputs(words) == truth))
            pair = self._scores(run, Found(best, run.asked))
            cells.append(" / ".join(f"{1 - s.fidelity.rate:.2%} ({s.states})" for s in pair))
        return cells

    def capped(self) -> list[str]:
        rivals = self._auto(SHORT_RUN, SEEDS[0], CAP), self._best(self._long, CAP)
        return list(map(str, self._scores(*rivals)))

    def _auto(self, seconds: float, seed: int, max_states: int | None = None) -> Found:
        case, asked = self._case, set[Word]()

        def recorded(words: list[Word]) -> object:
            asked.update(words)
            return case.adapter(words)

        result = extract(
            FunctionModel(recorded, max_length=case.adapter.longest_word(case.alphabet)),
            case.alphabet,
            words=case.words,
            test_words=case.test[:_OWN_TEST_WORDS],
            accept=case.accept,
            max_states=max_states,
            time_limit=seconds,
            seed=seed,
        )
        frontier = tuple(entry.automaton for entry in result.frontier)
        return Found(result.automaton, self._tested(asked), frontier)

    def _tested(self, asked: Collection[Word]) -> frozenset[Word]:
        return frozenset(word for word in self._case.test if word in asked)

    def _best(self, trace: peer.Trace, max_states: int | None = None) -> Found:
        """Choose a hypothesis on the validation words, the later one in a tie."""
        hypotheses = trace.hypotheses
        if max_states is not None:
            first = hypotheses[: 4 * max_states]
            hypotheses = [dfa for dfa in first if dfa.minimize().num_states <= max_states]
        hits = [np.sum(dfa.accepts_many(self._validation) == self._truth) for dfa in hypotheses]
        best = hypotheses[-1 - int(np.argmax(hits[::-1]))]
        return Found(best.minimize(), frozenset(trace.asked))

    def _scores(self, *rivals: Found) -> list[Score]:
        """Score automata on all test words, guarded by those that none of their runs asked."""
        automata = [found.automaton for found in rivals]
        asked = [word for found in rivals for word in found.asked]
        scores = compare([self._constant, *automata], asked=asked).fidelities
        return [Score(one.num_states, scores[1 + place]) for place, one in enumerate(automata)]
