"""Words like the given ones, to fit automata to and to judge them on."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, cycle, islice, takewhile

import numpy as np

from ..._base.codes import Code
from ..._base.hypothesis import Hypothesis
from ..._base.sample import Sample
from ..checks.random_words import mutations_of
from ..teacher import Search, Teacher
from ..unasked import ENOUGH_WORDS, unasked_like
from .job import Job

# In bits: 8 binary symbols, or 2 out of 16.
_MEAN_PIECE = 8
_LONG = 4 * _MEAN_PIECE
_PATCHWORKS_PER_MUTATION = 3
_MOST_REFILLED = 1000
_DRAWS_PER_WORD = 3


def similar_words(teacher: Teacher, words: Sequence[Code]) -> Iterator[Code]:
    """Yield mutations of the words, with repeats, while time is left; none if there are no words.

    A mutation leaves most of a long word as it was, so long words also give patchworks. These
    are far from any one word, and draw on the training words too.
    """
    budget = teacher.oracle.budget
    return takewhile(lambda _: budget.seconds_left > 0, _endless(teacher, words))


def _endless(teacher: Teacher, words: Sequence[Code]) -> Iterator[Code]:
    letters = teacher.oracle.codec.letters
    mutations, bits = mutations_of(words, letters, teacher.rng), math.log2(len(letters))
    others = [*words, *teacher.words]
    long = [word for word in others if len(word) * bits > _LONG]
    if not words or 2 * len(long) <= len(others):
        return mutations
    patchworks = _patchworks(long, min(bits / _MEAN_PIECE, 0.5), teacher.rng)
    return chain.from_iterable(
        zip(mutations, *[patchworks] * _PATCHWORKS_PER_MUTATION, strict=False)
    )


def _patchworks(words: Sequence[Code], cuts: float, rng: np.random.Generator) -> Iterator[Code]:
    """Yield words of the given lengths, with `cuts` pieces a symbol, each from its own place."""
    ordered = sorted(words, key=len)
    lengths = list(map(len, ordered))
    while True:
        length, code = lengths[rng.integers(len(words))], ""
        first = bisect_left(lengths, length)
        sources = rng.integers(first, len(words), length).tolist()
        for source, piece in zip(sources, rng.geometric(cuts, length).tolist(), strict=True):
            code += ordered[source][len(code) : len(code) + piece]
            if len(code) >= length:
                break
        yield code[:length]


@dataclass(frozen=True)
class ValidationWords:
    """The last check on the model itself: "converged" must not hide a known disagreement.

    A hypothesis that fails it turns them all into training words. Giving up only those that it
    fails on would leave words that flatter it.
    """

    words: Sample

    def _start(self, teacher: Teacher) -> Search:
        released = False

        def search(hypothesis: Hypothesis) -> list[Code]:
            nonlocal released
            if not released and self.words.wrong(hypothesis).any():
                released = True
                teacher.barred.difference_update(self.words.codes)
            return teacher.mismatches(hypothesis, self.words.codes) if released else []

        return search


def unasked_mutations(teacher: Teacher, words: Sequence[Code], count: int) -> list[Code]:
    """Return up to `count` mutations of the words that nobody has asked or set aside."""
    with teacher.oracle.budget.share(time=0.5):
        distinct = dict.fromkeys(islice(similar_words(teacher, words), _DRAWS_PER_WORD * count))
    return list(islice(filter(teacher.free, distinct), count))


def replacements(job: Job) -> list[Code]:
    """Return more validation words, if few were given or learning has left few."""
    teacher, left, given = job.teacher, len(job.frontier.validation), job.frontier.given.codes
    if left >= ENOUGH_WORDS:
        return []
    wanted = min(max(len(job.validation), ENOUGH_WORDS), _MOST_REFILLED) - left
    lengths = list(map(len, islice(cycle(given or job.test), wanted)))
    similar = unasked_mutations(teacher, given, len(lengths))
    others = unasked_like(teacher.oracle, lengths[len(similar) :], teacher.free, teacher.rng)
    return list(dict.fromkeys([*similar, *others]))
