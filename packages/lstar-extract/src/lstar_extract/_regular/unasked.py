"""Drawing words that nobody has asked: in place of used ones, and longer than all given ones."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np

from .._base.codes import Code, random_codes
from .._course.split import WordSplit
from .._teacher.oracle import Oracle

ENOUGH_WORDS = 100
"""Held-out words that learning has used are replaced once fewer than this many are left."""

_LONGER_LENGTHS = 20
_LONGER_PER_LENGTH = 50
_MOST_LONGER_SYMBOLS = 1_000_000
_FEWEST_LONGER = 10
# A length with at most this many words is listed in full; a larger one is drawn from.
_LISTED = 4096
_DRAWN_AT_ONCE = 64
_FARTHEST = 1000


def unasked_like(
    oracle: Oracle, lengths: Sequence[int], free: Callable[[Code], bool], rng: np.random.Generator
) -> list[Code]:
    """Return a `free` word of uniform symbols for each length, or for the nearest that has one."""
    streams: dict[int, Iterator[Code]] = {}
    nearest: dict[int, Iterator[Code]] = {}
    found: list[Code] = []

    def outwards(length: int) -> Iterator[Code]:
        for distance in range(_FARTHEST):
            for near in dict.fromkeys((length - distance, length + distance)):
                if near >= 0 and (oracle.longest is None or near <= oracle.longest):
                    if near not in streams:
                        streams[near] = _of_length(oracle.codec.letters, near, free, rng)
                    # A plain loop, as closing this generator must not close the shared stream.
                    for code in streams[near]:  # noqa: UP028
                        yield code

    for length in lengths:
        if length not in nearest:
            nearest[length] = outwards(length)
        if (code := next(nearest[length], None)) is not None:
            found.append(code)
    return found


def _of_length(
    letters: Sequence[Code], length: int, free: Callable[[Code], bool], rng: np.random.Generator
) -> Iterator[Code]:
    """Yield distinct free words in random order, until there are none or almost none."""
    if len(letters) ** min(length, _LISTED.bit_length()) <= _LISTED:
        codes = list(filter(free, map("".join, product(letters, repeat=length))))
        yield from (codes[index] for index in rng.permutation(len(codes)).tolist())
        return
    seen: set[Code] = set()
    while True:
        drawn = dict.fromkeys(random_codes(rng, len(letters), np.full(_DRAWN_AT_ONCE, length)))
        if not (new := [code for code in drawn if code not in seen and free(code)]):
            return
        seen.update(new)
        yield from new


def drawn_longer(oracle: Oracle, split: WordSplit, rng: np.random.Generator) -> list[Code]:
    """Return words of the lengths past all others, in random order.

    Given words are joined end to end and cut, which keeps their mix of symbols.
    """
    given = [code for code in (*split.training, *split.validation, *split.test) if code]
    first = 1 + max(map(len, given), default=0)
    last = first + _LONGER_LENGTHS - 1
    lengths = np.arange(first, min(last, last if oracle.longest is None else oracle.longest) + 1)
    wanted = rng.permutation(np.repeat(lengths, _LONGER_PER_LENGTH))
    wanted = wanted[: max(_MOST_LONGER_SYMBOLS // first, _FEWEST_LONGER)]
    if split.drawn_lengths or not given:
        return list(dict.fromkeys(random_codes(rng, len(oracle.codec.letters), wanted)))
    codes = []
    for length in wanted.tolist():
        code = ""
        while len(code) < length:
            code += given[rng.integers(len(given))]
        codes.append(code[:length])
    return list(dict.fromkeys(codes))
