"""The check on words made from the training words, for when those have all been learned."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..._base.codes import Code
from ..._base.errors import require_count
from ..teacher import Search, Teacher
from .suite import Suite

_DRAWN_AT_ONCE = 1024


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
        stream = mutations_of(teacher.words, teacher.oracle.codec.letters, teacher.rng)
        return Suite(teacher, stream, patience=self.count)


def mutations_of(
    words: Sequence[Code], letters: Sequence[Code], rng: np.random.Generator
) -> Iterator[Code]:
    """Yield mutations without end, each as long as a training word; none if there are no words."""
    words = [word for word in words if word]
    while words:
        picks = rng.integers(len(words), size=(_DRAWN_AT_ONCE, 2)).tolist()
        places = rng.random((_DRAWN_AT_ONCE, 2)).tolist()
        kinds = rng.integers(4, size=_DRAWN_AT_ONCE).tolist()
        symbols = rng.integers(len(letters), size=_DRAWN_AT_ONCE).tolist()
        for (one, two), (x, y), kind, symbol in zip(picks, places, kinds, symbols, strict=True):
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
