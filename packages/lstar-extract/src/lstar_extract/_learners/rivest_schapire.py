"""Rivest and Schapire's counterexample analysis, for many counterexamples in lockstep.

Replace a counterexample's first i symbols by the access word of the state they lead to. At i = 0
the model disagrees with the hypothesis and at the end it agrees, so somewhere one step changes its
answer, and that step's transition is wrong. A search finds it in O(log length) model calls, shared
by all counterexamples.
"""

from collections.abc import Sequence
from typing import NamedTuple

from .._codes import Code
from .._hypothesis import Hypothesis
from .._queries import UNKNOWN, Oracle


class Split(NamedTuple):
    """Proof that a transition is wrong: `suffix` tells its word from its target's access word."""

    state: int
    symbol: int
    suffix: Code


class _Bracket:
    """The steps of one counterexample between which the model's answer changes."""

    def __init__(self, word: Code, rows: list[list[int]], access: Sequence[Code]) -> None:
        self.word = word
        # A step from one access word to the next rewrites nothing, so it cannot be the wrong one.
        self.steps: list[tuple[int, int]] = []
        state = 0
        for position, letter in enumerate(word):
            successor = rows[state][ord(letter)]
            if access[successor] != access[state] + letter:
                self.steps.append((position, state))
            state = successor
        self.end = state
        self.low, self.high = 0, len(self.steps)
        self.high_known = True
        self._stride = 1

    def middle(self) -> int:
        # Galloping back from the end finds short suffixes, and a suffix is paid for in every
        # later query that uses it.
        return max(self.high - self._stride, (self.low + self.high) // 2)

    def probe(self, access: Sequence[Code]) -> Code:
        position, state = self.steps[self.middle()]
        return access[state] + self.word[position:]

    def narrow(self, answer: int, expected: int) -> None:
        if answer in (expected, UNKNOWN):
            self.high, self.high_known = self.middle(), answer != UNKNOWN
            self._stride *= 2
        else:
            self.low = self.middle()


def analyse(
    oracle: Oracle, hypothesis: Hypothesis, access: Sequence[Code], words: Sequence[Code]
) -> list[Split | None]:
    """Return each counterexample's split, or None where it takes a word that is too long."""
    rows, outputs = hypothesis.transitions.tolist(), hypothesis.outputs.tolist()
    brackets = [_Bracket(word, rows, access) for word in words]
    while wide := [bracket for bracket in brackets if bracket.high - bracket.low > 1]:
        answers = oracle.ask([bracket.probe(access) for bracket in wide])
        for bracket, answer in zip(wide, answers.tolist(), strict=True):
            bracket.narrow(answer, outputs[bracket.end])
    return [_split(bracket) if bracket.high_known else None for bracket in brackets]


def _split(bracket: _Bracket) -> Split:
    position, state = bracket.steps[bracket.low]
    return Split(state, ord(bracket.word[position]), bracket.word[position + 1 :])


def still_open(
    oracle: Oracle, splits: Sequence[Split], access: Sequence[Code], targets: Sequence[int]
) -> list[Split]:
    """Keep the splits that still refute their transitions, which now lead to `targets`."""
    words = [access[state] + chr(symbol) + suffix for state, symbol, suffix in splits]
    words += [access[target] + split.suffix for split, target in zip(splits, targets, strict=True)]
    own, other = oracle.ask(words).reshape(2, -1).tolist()
    return [s for s, a, b in zip(splits, own, other, strict=True) if a != b and b != UNKNOWN]
