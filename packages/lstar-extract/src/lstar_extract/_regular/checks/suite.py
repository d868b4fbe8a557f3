"""Running a stream of test words against hypotheses, in batches that grow while all is well."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from dfa_core import Automaton

from ..._base.codes import Code, Ints, Packed
from ..._base.errors import ExtractionError
from ..._base.hypothesis import Hypothesis
from ..teacher import Search, Teacher

_FIRST_BATCH = 64
_LARGEST_BATCH = 8192
_TESTS_PER_FAILURE = 8
_SYMBOLS_KEPT = 4_000_000
_ENCODED_AT_ONCE = 64


def first_failures(teacher: Teacher, hypothesis: Hypothesis, tests: Iterable[Code]) -> list[Code]:
    """Return the counterexamples of the first batch of `tests` that has any."""
    stream, size = iter(tests), max(_FIRST_BATCH, int(teacher.oracle.call_cost))
    while batch := list(islice(stream, size)):
        teacher.oracle.budget.tick()
        if found := teacher.mismatches(hypothesis, batch):
            return found
        size = min(2 * size, _LARGEST_BATCH)
    return []


class _Batch(NamedTuple):
    """Tests as drawn, and without repeats: over one symbol, nearly all of them are repeats."""

    codes: list[Code]
    distinct: list[Code]
    packed: Packed | None
    labels: Ints


class Suite:
    """A search through tests that do not depend on the hypothesis.

    Tests that the model has answered stay packed, so they cost the next hypothesis no query and
    almost no time. With `patience`, a hypothesis passes after that many new tests in a row.
    With `carry_over`, the row may have begun under earlier hypotheses.
    """

    def __init__(
        self,
        teacher: Teacher,
        tests: Iterator[Code],
        *,
        patience: float = math.inf,
        first_batch: int = _FIRST_BATCH,
        carry_over: bool = False,
    ) -> None:
        self._teacher = teacher
        self._tests = tests
        self._patience = patience
        self._size = max(first_batch, 1)
        self._kept: list[_Batch] = []
        self._symbols = self._passed = 0
        self._carry_over = carry_over
        self.drained = False
        """Whether the last search ran out of tests, rather than stopping at enough failures."""

    def __call__(self, hypothesis: Hypothesis, wanted: int = 1) -> list[Code]:
        """Return counterexamples; once there is one, at most one new batch is spent on more."""
        found: list[Code] = []
        self.drained = False
        passed, self._passed = self._passed * self._carry_over, 0
        for batch in self._kept:
            found += self._failures(hypothesis, batch)
            if len(found) >= wanted:
                return found
        if 2 * len(found) >= wanted:
            return found
        oracle, passed = self._teacher.oracle, 0 if found else passed
        least = oracle.call_cost
        while drawn := list(
            islice(self._tests, int(min(max(self._size, least), self._patience - passed)))
        ):
            codes = oracle.within_reach([c for c in drawn if c not in self._teacher.barred])
            distinct = list(dict.fromkeys(codes))
            self._symbols += sum(map(len, distinct))
            packed = Packed(distinct) if self._symbols <= _SYMBOLS_KEPT else None
            self._kept.append(_Batch(codes, distinct, packed, oracle.ask(distinct)))
            if found := found + self._failures(hypothesis, self._kept[-1]):
                self._size = max(_FIRST_BATCH, _TESTS_PER_FAILURE * wanted)
                return found
            self._size = min(2 * self._size, _LARGEST_BATCH)
            passed += len(drawn)
        self.drained, self._passed = True, 0 if found else passed
        return found

    def _failures(self, hypothesis: Hypothesis, batch: _Batch) -> list[Code]:
        self._teacher.oracle.budget.tick()
        places = np.flatnonzero(hypothesis.labels(batch.packed or batch.distinct) != batch.labels)
        wrong = {batch.distinct[place] for place in places.tolist()} - self._teacher.barred
        return list(filter(wrong.__contains__, batch.codes)) if wrong else []


@runtime_checkable
class EquivalenceCheck(Protocol):
    """Anything with this method can stand in a method's `checks`."""

    def words(self, hypothesis: Automaton, rng: np.random.Generator, /) -> Iterable[Sequence[str]]:
        """Return or yield the words on which to compare the hypothesis with the model.

        They are asked in batches, within the budget, until one differs. Held-out words are skipped.
        """


@dataclass(frozen=True)
class Custom:
    check: EquivalenceCheck

    def _start(self, teacher: Teacher) -> Search:
        return lambda hypothesis: first_failures(
            teacher, hypothesis, self._tests(teacher, hypothesis)
        )

    def _tests(self, teacher: Teacher, hypothesis: Hypothesis) -> Iterator[Code]:
        oracle, name = teacher.oracle, f"{type(self.check).__name__}.words()"
        automaton = oracle.labels.automaton(hypothesis)
        try:
            words = self.check.words(automaton, teacher.rng)
            if isinstance(words, str) or not isinstance(words, Iterable):
                raise ExtractionError(f"{name} must return a list of words, not {words!r}.")
            stream = iter(words)
            while batch := list(islice(stream, _ENCODED_AT_ONCE)):
                yield from oracle.codec.encode(batch, name)
        except ExtractionError:
            raise
        except Exception as error:
            raise ExtractionError(f"{name} raised {type(error).__name__}: {error}.") from error
