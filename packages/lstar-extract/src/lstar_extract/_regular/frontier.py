"""The automata that methods have found, and the validation words that will judge them."""

from collections.abc import Iterable

import numpy as np

from .._base.hypothesis import Hypothesis
from .._base.sample import Sample
from .._teacher.oracle import Oracle
from .ranking import Ranking

_ALWAYS_MINIMIZED = 64


class Frontier:
    """Keeps every automaton that is offered, as a verdict changes when learning uses a word."""

    def __init__(self, oracle: Oracle, training: Sample, validation: Sample) -> None:
        self.given = training + validation
        self._oracle = oracle
        self._validation = validation
        self._extra = Sample([], np.zeros(0, np.intp))
        self._candidates: dict[bytes, Hypothesis] = {}
        self._leader: Hypothesis | None = None
        self._eligible: list[Hypothesis] = []

    @property
    def validation(self) -> Sample:
        """The validation words whose answers learning has not used."""
        self._validation = self._unused(self._validation)
        return self._validation

    def add_validation(self, more: Sample) -> None:
        self._validation += more

    def add_extra(self, more: Sample) -> None:
        """Add words like the validation words, to see smaller gaps."""
        self._extra += more

    def offer(self, hypothesis: Hypothesis) -> None:
        if hypothesis.num_states <= _ALWAYS_MINIMIZED:
            hypothesis = hypothesis.minimal
        key = hypothesis.transitions.tobytes() + hypothesis.outputs.tobytes()
        # A bare copy, so as not to keep the suffixes that checks will cache on the original.
        self._candidates.setdefault(key, Hypothesis(hypothesis.transitions, hypothesis.outputs))
        if self._oracle.budget.watched:
            self._oracle.budget.report(
                states=hypothesis.num_states, validation=self._lead(hypothesis)
            )

    def choose_among(self, eligible: Iterable[Hypothesis]) -> None:
        """From now on, choose another automaton only under a cap that none of these meets."""
        self._eligible = list(eligible)

    def rank(self, exact: Hypothesis | None = None) -> Ranking:
        extra = self._unused(self._extra)
        candidates = self._candidates.values()
        return Ranking(candidates, self.validation, extra, self.given, exact, self._eligible)

    def _unused(self, words: Sample) -> Sample:
        used = np.fromiter(map(self._oracle.used, words.codes), bool, len(words))
        return words.where(~used) if used.any() else words

    def _lead(self, newcomer: Hypothesis) -> float | None:
        """Return the validation rate of the better of the leader so far and the newcomer."""
        if not len(words := self.validation):
            return None
        rates = {h: 1 - float(words.wrong(h).mean()) for h in (self._leader or newcomer, newcomer)}
        self._leader = max(rates, key=rates.__getitem__)
        return rates[self._leader]
