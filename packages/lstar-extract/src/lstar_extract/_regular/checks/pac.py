"""Angluin's sampling check: (ln(1/delta) + i ln 2) / epsilon random words for hypothesis i."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

from ..._base.codes import Code, random_codes
from ..._base.errors import ExtractionError
from ..._base.hypothesis import Hypothesis
from ..teacher import Search, Teacher
from .suite import first_failures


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
