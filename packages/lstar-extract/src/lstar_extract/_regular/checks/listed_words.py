"""Checks on fixed lists: the training words, and all k^depth words up to a length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, product

from ..._base.codes import Code
from ..._base.errors import require_count
from ..teacher import Search, Teacher
from .suite import Suite

# Few words have one symbol, so a count of words alone would let them grow very long.
_DEEPEST = 256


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


@dataclass(frozen=True, kw_only=True)
class Exhaustive:
    """Check every word of at most `depth` symbols, shortest first."""

    depth: int

    def __post_init__(self) -> None:
        require_count("depth", self.depth, 0)

    def _start(self, teacher: Teacher) -> Search:
        oracle = teacher.oracle
        return Suite(teacher, words_up_to(oracle.codec.letters, oracle.reachable(self.depth)))


def words_up_to(letters: Sequence[Code], depth: int) -> Iterator[Code]:
    """Yield every word of at most `depth` symbols, in shortlex order."""
    for length in range(depth + 1):
        yield from map("".join, product(letters, repeat=length))


def depth_within(num_symbols: int, words: float) -> int:
    """Return the greatest depth up to which there are at most this many words, or 0."""
    depth, total = 0, 1
    while depth < _DEEPEST and (total := total + num_symbols ** (depth + 1)) <= words:
        depth += 1
    return depth
