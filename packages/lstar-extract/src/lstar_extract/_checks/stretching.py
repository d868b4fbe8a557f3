"""The check that tells a language which counts without bound, such as aⁿbⁿ, from a regular one.

It lengthens the runs of symbols in the words that a hypothesis rests on. A regular language soon
stops giving way to that. One that still does, at twice the length or more, may never stop.
"""

from collections.abc import Callable
from itertools import groupby, islice

from .._base.codes import Code, shortlex
from .._base.errors import ExtractionError
from .._base.hypothesis import Hypothesis
from .._teacher.teacher import Search, Teacher

_SEEDS = 128
_LEAST_ROUNDS = 3
_MOST_ROUNDS = 64
_NEAR: tuple[Callable[[int], int], ...] = (
    lambda run: run + 1,
    lambda run: run + (run > 1),
    lambda run: run + 2,
    lambda run: 2 * run,
)


class Stretching:
    """`endless` tells whether the check gave up, and passed a hypothesis that it can refute."""

    def __init__(self) -> None:
        self.endless = False
        self._rounds = 0

    def _start(self, teacher: Teacher) -> Search:
        def refuting(hypothesis: Hypothesis, codes: list[Code]) -> list[Code]:
            longest = teacher.oracle.longest
            within = [code for code in codes if longest is None or len(code) <= longest]
            try:
                return teacher.mismatches(hypothesis, dict.fromkeys(within))
            except ExtractionError:
                # The model has a length limit that it does not declare.
                return []

        def search(hypothesis: Hypothesis) -> list[Code]:
            seeds = _seeds(hypothesis.minimal)
            found = refuting(hypothesis, [_stretch(s, rule) for rule in _NEAR for s in seeds])
            self._rounds += bool(found)
            self.endless = bool(found) and self._rounds > _LEAST_ROUNDS
            if self.endless and self._rounds <= _MOST_ROUNDS:
                far = [_stretch(seed, lambda run: 4 * run) for seed in seeds]
                least = 2 * min(map(len, found))
                self.endless = bool(refuting(hypothesis, [c for c in far if len(c) >= least]))
            return [] if self.endless else shortlex(found)[:1]

        return search


def _seeds(minimal: Hypothesis) -> list[Code]:
    """The way to each state, deepest first, and on by the shortest way to another label."""
    rows, outputs = minimal.transitions.tolist(), minimal.outputs.tolist()

    def onward(start: int) -> Code:
        paths = {start: ""}
        for state in (queue := [start]):
            if outputs[state] != outputs[start]:
                return paths[state]
            for symbol, target in enumerate(rows[state]):
                if target not in paths:
                    paths[target] = paths[state] + chr(symbol)
                    queue.append(target)
        return ""

    deepest = islice(reversed(list(enumerate(minimal.access))), _SEEDS)
    return list(dict.fromkeys(word + onward(state) for state, word in deepest))


def _stretch(code: Code, rule: Callable[[int], int]) -> Code:
    return "".join(letter * rule(len(list(run))) for letter, run in groupby(code))
