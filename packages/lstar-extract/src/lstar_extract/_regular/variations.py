"""Words near known ones, which find a rare label where uniform words never would."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice, zip_longest
from random import Random
from typing import TypeVar

import numpy as np

from .._base.codes import Code

T = TypeVar("T")
Classify = Callable[[list[Code]], Iterable[Hashable]]

_DRAWS_PER_WORD = 8
_SPANS = (1, 1, 2, 2, 2, 3, 3, 4)
_ON_RUNS = 0.25
_SPAN_LENGTHS: tuple[int, ...] = (1, 1, 1, 1, 1, 2, 2, 2, 3, 4)


@dataclass(frozen=True)
class Pump:
    """A word cut into parts, of which every second one is repeated: u vⁿ x yⁿ z."""

    parts: tuple[Code, ...]

    @classmethod
    def of_runs(cls, code: Code) -> "Pump":
        """Keep the proportions of the word's runs: aabbbb gives aⁿ (bb)ⁿ."""
        runs = [(letter, len(list(run))) for letter, run in groupby(code)]
        unit = math.gcd(*(length for _, length in runs))
        return cls(("", *(part for letter, n in runs for part in (letter * (n // unit), ""))))

    def word(self, n: int) -> Code:
        return "".join([part * n if place % 2 else part for place, part in enumerate(self.parts)])

    def most(self, length: int) -> int:
        """The greatest n whose word has at most this length."""
        return (length - sum(map(len, self.parts[::2]))) // sum(map(len, self.parts[1::2]))


class Variations:
    """Draws words one by one, for which Python's generator is quicker than NumPy's."""

    def __init__(self, letters: Sequence[Code], rng: np.random.Generator) -> None:
        self._letters = letters
        self.random = Random(int(rng.integers(2**63)))

    def pump(self, code: Code) -> Pump:
        """Return one whose word for n = 1 is `code`, which must not be empty."""
        random = self.random
        places, lengths = list(range(len(code))), _SPAN_LENGTHS
        if len(code) > 1 and random.random() < _ON_RUNS:
            places, lengths = [i for i in places if code[i - 1 : i] != code[i]], (1,)
        starts = sorted(random.sample(places, min(random.choice(_SPANS), len(places))))
        cuts = [0]
        for start, limit in zip(starts, [*starts[1:], len(code)], strict=True):
            cuts += start, min(start + random.choice(lengths), limit)
        return Pump(tuple(code[a:b] for a, b in zip(cuts, [*cuts[1:], None], strict=True)))

    def edit(self, code: Code) -> Code:
        """Change, add, drop or move one symbol, or swap two."""
        random = self.random
        if not code:
            return random.choice(self._letters)
        kind, at, to = random.randrange(5), *(random.randrange(len(code)) for _ in "ab")
        if kind == 0:
            return code[:at] + random.choice(self._letters) + code[at + 1 :]
        if kind == 1:
            at += random.getrandbits(1)
            return code[:at] + random.choice(self._letters) + code[at:]
        rest = code[:at] + code[at + 1 :]
        if kind == 2:
            return rest
        if kind == 3:
            return rest[:to] + code[at] + rest[to:]
        symbols = list(code)
        symbols[at], symbols[to] = code[to], code[at]
        return "".join(symbols)

    def variation(self, code: Code, other: Code) -> Code:
        """Edit the word, pump it, or join it with another."""
        random = self.random
        kind, at = random.random(), random.randint(0, len(code))
        if kind < 0.4 or not code:
            return self.edit(code)
        if kind < 0.45:
            return Pump.of_runs(code).word(random.randint(1, 12))
        if kind < 0.8:
            return self.pump(code).word(random.choice((0, 2, 2, 3, random.randint(4, 12))))
        if kind < 0.9:
            return code[:at] + other + code[at:]
        if kind < 0.95:
            return code[:at] + other[random.randint(0, len(other)) :]
        return random.choice(self._letters) + code + random.choice(self._letters)

    def balanced(
        self,
        parents: Sequence[Sequence[Code]],
        classify: Classify,
        count: int,
        wanted: Callable[[Code], bool],
    ) -> list[Code]:
        """Return variations, drawn evenly from the groups of parents and kept evenly by class."""
        choice, drawn = self.random.choice, dict[Code, None]()
        for group in self.random.choices(parents, k=_DRAWS_PER_WORD * count * bool(parents)):
            drawn[self.variation(choice(group), choice(group))] = None
        codes = list(filter(wanted, drawn))
        return list(islice(in_turn(grouped(codes, classify(codes))), count))


def grouped(items: Iterable[T], keys: Iterable[Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item, key in zip(items, keys, strict=True):
        groups[key].append(item)
    return list(groups.values())


def in_turn(groups: Iterable[Iterable[T]]) -> Iterable[T]:
    """The first of each group, then the second of each, so that any head is balanced."""
    return (item for item in chain.from_iterable(zip_longest(*groups)) if item is not None)
