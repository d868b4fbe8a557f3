"""Angluin's teacher: what learners and equivalence checks may know of a model.

Test words reach neither through here: `mismatches` never returns one, and `words` holds none.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np

from .._base.codes import Code
from .._base.hypothesis import Hypothesis
from .._teacher.oracle import Oracle


@dataclass(frozen=True)
class Teacher:
    """The model behind its cache, the training words, and the random numbers of one run.

    `barred` holds the words that may not serve as counterexamples: the held-out words, and the
    `abandoned` ones, which the learner could not use within the model's longest input. `mutations`
    holds the words like the training words that checks have drawn, for later fitting.
    """

    oracle: Oracle
    words: Sequence[Code]
    rng: np.random.Generator
    barred: set[Code] = field(default_factory=set)
    abandoned: list[Code] = field(default_factory=list)
    mutations: list[Code] = field(default_factory=list)

    def free(self, code: Code) -> bool:
        """Whether a word is neither asked nor set aside."""
        return code not in self.barred and self.oracle.unasked(code)

    def mismatches(self, hypothesis: Hypothesis, codes: Iterable[Code]) -> list[Code]:
        """Ask the model about `codes` and return those that are counterexamples."""
        usable = self.oracle.within_reach([code for code in codes if code not in self.barred])
        wrong = self.oracle.ask(usable) != hypothesis.labels(usable)
        found = [usable[index] for index in np.flatnonzero(wrong).tolist()]
        self.oracle.confirm(found, in_time=True)
        return found


Search: TypeAlias = Callable[[Hypothesis], list[Code]]
"""From a hypothesis to counterexamples that `Teacher.mismatches` confirmed; none is a pass."""


@runtime_checkable
class Check(Protocol):
    """An equivalence check: frozen settings that start a search for each run of a learner."""

    def _start(self, teacher: Teacher, /) -> Search:
        """Return the search, which may keep what it learns from one hypothesis to the next."""
