"""A user's own equivalence check."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol, runtime_checkable

import numpy as np

from dfa_core import Automaton

from ..._base.codes import Code
from ..._base.errors import ExtractionError
from ..._base.hypothesis import Hypothesis
from ..teacher import Search, Teacher
from .suite import first_failures

_ENCODED_AT_ONCE = 64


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
