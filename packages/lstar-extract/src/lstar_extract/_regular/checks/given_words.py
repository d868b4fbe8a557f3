"""The check on the training words and their prefixes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from ..._base.codes import Code
from ..teacher import Search, Teacher
from .suite import Suite


@dataclass(frozen=True, kw_only=True)
class GivenWords:
    """Check the training words, and then, with `prefixes`, every prefix of them."""

    prefixes: bool = True

    def _start(self, teacher: Teacher) -> Search:
        tests = chain(teacher.words, prefixes_of(teacher.words) if self.prefixes else ())
        # The words are labelled already, so they are all checked at once.
        return Suite(teacher, tests, first_batch=len(teacher.words))


def prefixes_of(words: Sequence[Code]) -> Iterator[Code]:
    """Yield the distinct proper prefixes that are not among `words`, shortest first."""
    known, length = set(words), 0
    while words := [word for word in words if len(word) > length]:
        yield from (p for p in dict.fromkeys(word[:length] for word in words) if p not in known)
        length += 1
