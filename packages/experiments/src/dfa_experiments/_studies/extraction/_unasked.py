"""Words that no extraction asked, with the model's labels: what every fidelity is measured on."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from dfa_core import Automaton, Label, Word
from lstar_extract import Fidelity, Result, evaluate

_UNMEASURED = Fidelity(rate=math.nan, low=0.0, high=1.0, majority=math.nan, count=0)


class SignTest(NamedTuple):
    """Two automata on the same words. All three are NaN where there is no word."""

    wins: float
    """The words on which the first alone agrees with the model."""
    losses: float
    """Those on which the second alone does."""
    p: float
    """Exact and one-sided: the chance of as many wins if the two were equally faithful."""


@dataclass(frozen=True)
class Unasked:
    labels: Mapping[Word, Label]

    @classmethod
    def test_words(cls, *results: Result) -> Self:
        return cls(_common([result.test_labels for result in results]))

    @classmethod
    def longer_words(cls, *results: Result) -> Self:
        return cls(_common([result.held_out.longer_labels for result in results]))

    def among(self, words: Iterable[Word]) -> Self:
        return type(self)({word: self.labels[word] for word in words if word in self.labels})

    def fidelity(self, automaton: Automaton | None) -> Fidelity:
        """The model is not asked again. With nothing to score, the rate is NaN and the count 0."""
        if automaton is None or not self.labels:
            return _UNMEASURED
        return evaluate(automaton, lambda words: [self.labels[w] for w in words], self.labels)

    def sign_test(self, first: Automaton, second: Automaton) -> SignTest:
        if not self.labels:
            return SignTest(math.nan, math.nan, math.nan)
        words = list(self.labels)
        rows = zip(self.labels.values(), first.outputs(words), second.outputs(words), strict=True)
        edges = [(one == label) - (two == label) for label, one, two in rows]
        wins, losses = edges.count(1), edges.count(-1)
        ways = sum(math.comb(wins + losses, fewer) for fewer in range(losses + 1))
        return SignTest(wins, losses, ways / 2 ** (wins + losses))


def _common(labellings: Sequence[Mapping[Word, Label]]) -> dict[Word, Label]:
    first, *others = labellings
    return {word: label for word, label in first.items() if all(word in o for o in others)}
