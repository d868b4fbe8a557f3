"""Checks on words that uniform symbols almost never make: periodic ones, and lopsided ones."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._base.codes import Code, Ints, from_indices, random_codes
from ..._base.errors import require_count
from ..teacher import Search, Teacher
from .suite import Suite

_DRAWN_AT_ONCE = 512
_CONCENTRATIONS = (0.1, 0.3, 1.0)


@dataclass(frozen=True, kw_only=True)
class _RandomWords(ABC):
    count: int = 4000
    max_length: int = 40

    def __post_init__(self) -> None:
        require_count("count", self.count, 1)
        require_count("max_length", self.max_length, 1)

    def _start(self, teacher: Teacher) -> Search:
        return Suite(teacher, self._stream(teacher), patience=self.count)

    def _stream(self, teacher: Teacher) -> Iterator[Code]:
        oracle, longest = teacher.oracle, self.max_length
        known = max(map(len, teacher.words), default=1)
        longest = min(longest, longest if oracle.longest is None else oracle.longest)
        trial = partial(oracle.ask, [oracle.codec.letters[0] * longest])
        if longest > known and oracle.attempt(trial, "long pumped and skewed words") is None:
            longest = known
        while True:
            lengths = teacher.rng.integers(longest // 8, longest + 1, _DRAWN_AT_ONCE)
            yield from self._draw(teacher.rng, len(oracle.codec.letters), lengths)

    @abstractmethod
    def _draw(self, rng: np.random.Generator, num_symbols: int, lengths: Ints) -> list[Code]:
        """Return a word of at most each length."""


@dataclass(frozen=True, kw_only=True)
class Pumped(_RandomWords):
    """Check words that repeat a short block, or two in turn, such as (ab)⁶ and c a⁵ (bd)³.

    A hypothesis passes when `count` in a row agree. They have up to `max_length` symbols; if the
    model raises on a word of that length, they are no longer than the training words.
    """

    def _draw(self, rng: np.random.Generator, num_symbols: int, lengths: Ints) -> list[Code]:
        size = len(lengths)
        blocks = random_codes(rng, num_symbols, np.minimum(rng.geometric(0.4, 2 * size), 6))
        ends = random_codes(rng, num_symbols, rng.geometric(0.6, 2 * size) - 1)
        # Half of the words have one block.
        shares = np.minimum(2 * rng.random(size), 1).tolist()
        codes = []
        for index, (length, share) in enumerate(zip(lengths.tolist(), shares, strict=True)):
            (first, second), (head, tail) = (xs[2 * index : 2 * index + 2] for xs in (blocks, ends))
            room = max(length - len(head) - len(tail), 0)
            body = first * int(share * room / len(first))
            body += second * ((room - len(body)) // len(second)) * (share < 1)
            codes.append((head + body + tail)[:length])
        return codes


@dataclass(frozen=True, kw_only=True)
class Skewed(_RandomWords):
    """Check words that each have symbol frequencies of their own, so that many use few symbols.

    `count` and `max_length` are as for `Pumped`.
    """

    def _draw(self, rng: np.random.Generator, num_symbols: int, lengths: Ints) -> list[Code]:
        # Scaled so that a word favours a handful of symbols, however large the alphabet.
        spread = rng.choice(_CONCENTRATIONS, (len(lengths), 1)) * min(1, 4 / num_symbols)
        weights = rng.gamma(spread, size=(len(lengths), num_symbols)) + 1e-300
        steps = np.cumsum(weights / weights.sum(axis=1, keepdims=True), axis=1)[:, :-1]
        draws = [np.searchsorted(row, rng.random(n)) for row, n in zip(steps, lengths, strict=True)]
        return from_indices(np.concatenate(draws), lengths)
