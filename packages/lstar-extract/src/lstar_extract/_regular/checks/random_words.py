"""Checks on random words: uniform ones, mutations of the training words, and lopsided ones.

Angluin's sampling check takes (ln(1/delta) + i ln 2) / epsilon uniform words for hypothesis i.
Uniform symbols almost never make a periodic word, or one with few different symbols.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, count, islice

import numpy as np

from ..._base.codes import Code, Ints, from_indices, random_codes
from ..._base.errors import ExtractionError, require_count
from ..._base.hypothesis import Hypothesis
from ..teacher import Search, Teacher
from .suite import Suite, first_failures

_MUTATED_AT_ONCE = 1024
_PATCHED_AT_ONCE = 256
# In bits: 8 binary symbols, or 2 out of 16.
_MEAN_PIECE = 8
_LONG = 4 * _MEAN_PIECE
_MOST_PIECES = 200
_PATCHWORKS_PER_EDIT = 3
_MOST_PATCHED = 1000
_LONGEST_CONTEXT = 8
_LEAST_CHOICE = 20
_DRAWN_AT_ONCE = 512
_CONCENTRATIONS = (0.1, 0.3, 1.0)


@dataclass(frozen=True, kw_only=True)
class PAC:
    """Check enough random words for a probably approximately correct automaton.

    With probability 1 - `delta`, a hypothesis that passes differs from the model on at most
    `epsilon` of the words that have a training word's length and uniform symbols, the test words
    left out.
    """

    epsilon: float = 0.01
    delta: float = 0.01

    def __post_init__(self) -> None:
        for name, value in ("epsilon", self.epsilon), ("delta", self.delta):
            if not isinstance(value, float) or not 0 < value < 1:
                raise ExtractionError(f"{name} must lie between 0 and 1, not {value!r}.")

    def _start(self, teacher: Teacher) -> Search:
        rounds, stream = count(1), _random_words(teacher)

        def search(hypothesis: Hypothesis) -> list[Code]:
            size = math.ceil((next(rounds) * math.log(2) - math.log(self.delta)) / self.epsilon)
            return first_failures(teacher, hypothesis, islice(stream, size))

        return search


def _random_words(teacher: Teacher) -> Iterator[Code]:
    lengths = [len(word) for word in teacher.words]
    num_symbols = len(teacher.oracle.codec.letters)
    while lengths:
        drawn = random_codes(teacher.rng, num_symbols, teacher.rng.choice(lengths, 1024))
        if not (usable := [code for code in drawn if code not in teacher.barred]):
            return
        yield from usable


@dataclass(frozen=True, kw_only=True)
class Mutations:
    """Check splices and small edits of the training words, until `count` in a row agree.

    They keep the training words' lengths and much of their make-up, so they find the
    counterexamples that matter on words like them.
    """

    count: int = 10_000

    def __post_init__(self) -> None:
        require_count("count", self.count, 1)

    def _start(self, teacher: Teacher) -> Search:
        def recorded() -> Iterator[Code]:
            for code in mutations_of(teacher.words, teacher.oracle.codec.letters, teacher.rng):
                teacher.mutations.append(code)
                yield code

        return Suite(teacher, recorded(), patience=self.count, carry_over=True)


def mutations_of(
    words: Sequence[Code], letters: Sequence[Code], rng: np.random.Generator
) -> Iterator[Code]:
    """Yield mutations without end, each as long as a given word; none if there are no words.

    An edit leaves most of a long word as it was, so long words also give patchworks.
    """
    edited = edits(words, letters, rng)
    if (patched := patchworks(words, letters, rng)) is None:
        return edited
    return chain.from_iterable(zip(edited, *[patched] * _PATCHWORKS_PER_EDIT, strict=False))


def patchworks(
    words: Sequence[Code], letters: Sequence[Code], rng: np.random.Generator
) -> Iterator[Code] | None:
    """Return words that each change over from one word to another every few symbols.

    They change only where both have the same last symbols, so they keep the words' lengths and
    whatever local rules these obey. Return None if most words are too short for that.
    """
    words, bits = words[:_MOST_PATCHED], math.log2(len(letters))
    if 2 * sum(len(word) * bits > _LONG for word in words) <= len(words):
        return None

    @cache
    def alike(cut: int) -> list[list[int]]:
        """For each word, those with its context: the longest context that leaves a choice."""
        going = [i for i, word in enumerate(words) if len(word) >= cut]
        choices = [[i] for i in range(len(words))]
        for start in range(cut - 1, max(cut - _LONGEST_CONTEXT, 0) - 1, -1):
            groups: dict[Code, list[int]] = {}
            for i in going:
                groups.setdefault(words[i][start:cut], []).append(i)
            if start < cut - 1 and _LEAST_CHOICE * len(groups) > len(going):
                break
            for group in groups.values():
                for i in group:
                    choices[i] = group
        return choices

    def batch() -> list[Code]:
        sources, cut = rng.integers(len(words), size=_PATCHED_AT_ONCE).tolist(), 0
        codes = [""] * len(sources)
        while cut in map(len, codes):
            piece = max(_MEAN_PIECE / bits, 2, cut / _MOST_PIECES)
            start, cut = cut, cut + int(rng.geometric(1 / piece))
            codes = [code + words[i][start:cut] for code, i in zip(codes, sources, strict=True)]
            groups, draws = map(alike(cut).__getitem__, sources), rng.random(len(codes)).tolist()
            sources = [group[int(x * len(group))] for group, x in zip(groups, draws, strict=True)]
        return codes

    return chain.from_iterable(iter(batch, None))


def edits(
    words: Sequence[Code], letters: Sequence[Code], rng: np.random.Generator
) -> Iterator[Code]:
    words = [word for word in words if word]
    while words:
        picks = rng.integers(len(words), size=(2, _MUTATED_AT_ONCE)).tolist()
        places = rng.random((2, _MUTATED_AT_ONCE)).tolist()
        kinds = rng.integers(4, size=_MUTATED_AT_ONCE).tolist()
        symbols = rng.integers(len(letters), size=_MUTATED_AT_ONCE).tolist()
        for one, two, x, y, kind, symbol in zip(*picks, *places, kinds, symbols, strict=True):
            word, other = words[one], words[two]
            cut, place = int(x * len(word)), int(y * len(word))
            if kind == 0:
                yield word[:cut] + letters[symbol] + word[cut + 1 :]
            elif kind == 1:
                shorter = word[:cut] + word[cut + 1 :]
                yield shorter[:place] + letters[symbol] + shorter[place:]
            elif kind == 2:
                yield other[:cut] + word[min(cut, len(other)) :]
            else:
                kept = max(cut, len(word) - len(other))
                yield word[:kept] + other[len(other) - len(word) + kept :]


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
