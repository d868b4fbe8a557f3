"""Conformance tests: reach a state, take a few steps, then identify where they led.

The W method (Vasilevskii; Chow) is complete up to a bound on the model's states, at a cost of
n k^(bound - n + 1) |W| queries. Random Wp (Smetsers et al.) samples the same tests with no bound.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._base.codes import Code, random_codes
from ..._base.errors import require_count
from ..._base.hypothesis import Hypothesis
from ..._teacher.budget import Budget
from ..teacher import Search, Teacher
from .listed_words import words_up_to
from .suite import first_failures

_DRAWN_AT_ONCE = 512
_RECOMBINED_PER_TRANSITION = 300
_MOST_RECOMBINED = 30_000


@dataclass(frozen=True, kw_only=True)
class WMethod:
    """Find a counterexample whenever the model is an automaton of at most `max_states` states.

    The cost grows as (alphabet size) ** (`max_states` - hypothesis size). Tests that are held-out
    words, or longer than the model can take, are skipped.
    """

    max_states: int

    def __post_init__(self) -> None:
        require_count("max_states", self.max_states, 1)

    def _start(self, teacher: Teacher) -> Search:
        return lambda hypothesis: first_failures(
            teacher, hypothesis, self._tests(teacher, hypothesis.minimal)
        )

    def _tests(self, teacher: Teacher, minimal: Hypothesis) -> Iterator[Code]:
        oracle = teacher.oracle
        depth = oracle.reachable(max(self.max_states - minimal.num_states, 0) + 1)
        for middle in words_up_to(oracle.codec.letters, depth):
            for prefix in minimal.access:
                for suffix in minimal.separating_suffixes:
                    yield prefix + middle + suffix


@dataclass(frozen=True, kw_only=True)
class RandomWp:
    """Check `count` random tests, and `per_transition` more for each of the hypothesis's.

    A test is the way to a transition, a geometric number of random steps with mean `mean_steps`,
    and a suffix that tells the state reached from another. Transitions take turns.
    """

    count: int = 1000
    per_transition: int = 10
    mean_steps: int = 3

    def __post_init__(self) -> None:
        require_count("count", self.count, 1)
        require_count("per_transition", self.per_transition, 0)
        require_count("mean_steps", self.mean_steps, 0)

    def _start(self, teacher: Teacher) -> Search:
        return lambda hypothesis: first_failures(
            teacher, hypothesis, self._tests(teacher, hypothesis.minimal)
        )

    def _tests(self, teacher: Teacher, minimal: Hypothesis) -> Iterator[Code]:
        rng, letters = teacher.rng, teacher.oracle.codec.letters
        identifiers = _identifiers(minimal, teacher.oracle.budget)
        cover = [word + letter for word in minimal.access for letter in letters]
        total = self._total(len(cover))
        order = rng.permutation(len(cover))
        for first in range(0, total, _DRAWN_AT_ONCE):
            turns = order[np.arange(first, min(first + _DRAWN_AT_ONCE, total)) % len(cover)]
            middles = self._middles(minimal, len(turns), rng)
            words = [cover[t] + middle for t, middle in zip(turns.tolist(), middles, strict=True)]
            draws = rng.random((len(words), 2)).tolist()
            states = minimal.states(words).tolist()
            for word, state, (scope, pick) in zip(words, states, draws, strict=True):
                choices = identifiers[state] if scope < 0.5 else minimal.separating_suffixes
                yield word + choices[int(pick * len(choices))]

    def _total(self, transitions: int) -> int:
        return self.count + self.per_transition * transitions

    def _middles(self, minimal: Hypothesis, count: int, rng: np.random.Generator) -> list[Code]:
        steps = rng.geometric(1 / (1 + self.mean_steps), count) - 1
        return random_codes(rng, minimal.num_symbols, steps)


class Recombined(RandomWp):
    """A long random Wp search, in which half of the tests take the end of another state's way.

    Where a language has two rules, a hypothesis often knows each and misses how they combine.
    Random steps would never spell out the second rule's word after the first's.
    """

    def _total(self, transitions: int) -> int:
        return min(self.count + _RECOMBINED_PER_TRANSITION * transitions, _MOST_RECOMBINED)

    def _middles(self, minimal: Hypothesis, count: int, rng: np.random.Generator) -> list[Code]:
        middles, access = super()._middles(minimal, count, rng), minimal.access
        states, cuts = rng.integers(len(access), size=count // 2).tolist(), rng.random(count) ** 2
        for index, (state, cut) in enumerate(zip(states, cuts.tolist(), strict=False)):
            ending = access[state][int(cut * len(access[state])) :]
            middles[index] = ending + middles[index][: index % 3]
        return middles


def _identifiers(minimal: Hypothesis, budget: Budget) -> list[list[Code]]:
    """Return, for each state, the few separating suffixes that single it out."""
    identifiers: list[list[Code]] = [[""] for _ in range(minimal.num_states)]
    block = minimal.outputs
    for suffix in minimal.separating_suffixes:
        budget.tick()
        ends = np.arange(minimal.num_states)
        for letter in suffix:
            ends = minimal.transitions[ends, ord(letter)]
        keys = block * (minimal.outputs.max() + 1) + minimal.outputs[ends]
        finer = np.unique(keys, return_inverse=True)[1]
        for state in np.flatnonzero(np.bincount(finer)[finer] < np.bincount(block)[block]).tolist():
            identifiers[state].append(suffix)
        block = finer
    return identifiers
