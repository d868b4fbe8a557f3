"""Rivest and Schapire's counterexample analysis, for many counterexamples in lockstep.

Replace a counterexample's first i symbols by the access word of the state they lead to. At i = 0
the model disagrees with the hypothesis and at the end it agrees, so somewhere one step changes its
answer, and that step's transition is wrong. A search finds it in O(log length) model calls, shared
by all counterexamples.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..._base.codes import Code
from ..._base.hypothesis import Hypothesis
from ..._teacher.oracle import UNKNOWN, Oracle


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

    def cuts(self, count: int) -> list[int]:
        """Return up to `count` steps that divide the bracket evenly, the last first."""
        width = self.high - self.low
        count = min(count, width - 1)
        return [self.high - max(1, part * width // (count + 1)) for part in range(1, count + 1)]

    def probe(self, cut: int, access: Sequence[Code]) -> Code:
        position, state = self.steps[cut]
        return access[state] + self.word[position:]

    def narrow(self, cut: int, answer: int, expected: int) -> None:
        """Of several changes keep the last: its suffix is the shortest, and so the cheapest."""
        if cut <= self.low:
            return
        if answer in (expected, UNKNOWN):
            self.high, self.high_known = cut, answer != UNKNOWN
        else:
            self.low = cut


def analyse(
    oracle: Oracle, hypothesis: Hypothesis, access: Sequence[Code], words: Sequence[Code]
) -> list[Split | None]:
    """Return each counterexample's split, or None where it takes a word that is too long."""
    rows, outputs = hypothesis.transitions.tolist(), hypothesis.outputs.tolist()
    brackets = [_Bracket(word, rows, access) for word in words]
    while wide := [bracket for bracket in brackets if bracket.high - bracket.low > 1]:
        count = 1 + int(oracle.call_cost // len(wide))
        probes = [(bracket, cut) for bracket in wide for cut in bracket.cuts(count)]
        answers = oracle.ask([bracket.probe(cut, access) for bracket, cut in probes])
        for (bracket, cut), answer in zip(probes, answers.tolist(), strict=True):
            bracket.narrow(cut, answer, outputs[bracket.end])
    return [_split(bracket) if bracket.high_known else None for bracket in brackets]


def _split(bracket: _Bracket) -> Split:
    position, state = bracket.steps[bracket.low]
    return Split(state, ord(bracket.word[position]), bracket.word[position + 1 :])
