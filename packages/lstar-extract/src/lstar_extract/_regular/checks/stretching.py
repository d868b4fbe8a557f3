"""The check that tells a language which counts without bound, such as aⁿbⁿ, from a regular one.

It lengthens the runs of symbols in the words that a hypothesis rests on. A regular language soon
stops giving way to that. One that still does, at twice the length or more, may never stop.
"""

from collections.abc import Callable
from itertools import groupby, islice

from ..._base.codes import Code, shortlex
from ..._base.hypothesis import Hypothesis
from ..teacher import Check, Search, Teacher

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
    """`endless` tells whether the check gave up, and passed a hypothesis that it can refute.

    The check `then` tries only hypotheses that this one cannot refute, or it might never end.
    """

    def __init__(self, then: Check) -> None:
        self._then = then
        self.endless = False
        self._rounds = 0

    def _start(self, teacher: Teacher) -> Search:
        then = self._then._start(teacher)

        def search(hypothesis: Hypothesis) -> list[Code]:
            found = _near(teacher, hypothesis)
            self._rounds += bool(found)
            self.endless = bool(found) and self._rounds > _LEAST_ROUNDS
            if self.endless and self._rounds <= _MOST_ROUNDS:
                self.endless = _far(teacher, hypothesis, found)
            return [] if self.endless else shortlex(found)[:1] or then(hypothesis)

        return search


def gives_way(teacher: Teacher, hypothesis: Hypothesis) -> bool:
    """Whether stretched words refute a hypothesis, both near and far."""
    found = _near(teacher, hypothesis)
    return bool(found) and _far(teacher, hypothesis, found)


def _near(teacher: Teacher, hypothesis: Hypothesis) -> list[Code]:
    seeds = _seeds(hypothesis.minimal)
    return _refuting(teacher, hypothesis, [_stretch(s, rule) for rule in _NEAR for s in seeds])


def _far(teacher: Teacher, hypothesis: Hypothesis, near: list[Code]) -> bool:
    far = [_stretch(seed, lambda run: 4 * run) for seed in _seeds(hypothesis.minimal)]
    least = 2 * min(map(len, near))
    return bool(_refuting(teacher, hypothesis, [code for code in far if len(code) >= least]))


def _refuting(teacher: Teacher, hypothesis: Hypothesis, codes: list[Code]) -> list[Code]:
    longest = teacher.oracle.longest
    within = dict.fromkeys(code for code in codes if longest is None or len(code) <= longest)
    words = "the long words that would show if it may not be finite-state"
    return teacher.oracle.attempt(lambda: teacher.mismatches(hypothesis, within), words) or []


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
