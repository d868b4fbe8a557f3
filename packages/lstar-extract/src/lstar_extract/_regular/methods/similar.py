"""Many words like the given ones, to fit automata to and to judge them on."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain, takewhile

import numpy as np

from ..._base.codes import Code
from ..checks.mutations import mutations_of
from ..teacher import Teacher

# In bits: 8 binary symbols, or 2 out of 16.
_MEAN_PIECE = 8
_LONG = 4 * _MEAN_PIECE
_PATCHWORKS_PER_MUTATION = 3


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
