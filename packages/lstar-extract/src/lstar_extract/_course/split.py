"""Setting the test words aside, and dividing the rest into validation and training words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .._base.codes import Code, random_codes, shortlex
from .._base.errors import ExtractionError
from .._teacher.oracle import Oracle

_DEFAULT_WORDS = 5000
# A learner asks for nearly every short word, so holding one out would measure nothing, and would
# bar the only counterexample to a small finite language. Default words start at a length that has
# at least this many.
_WORDS_OF_LEAST_LENGTH = 512


@dataclass(frozen=True)
class WordSplit:
    """Three disjoint lists of distinct words, each in random order, so any head is a subsample."""

    test: list[Code]
    validation: list[Code]
    training: list[Code]
    test_source: str
    notes: list[str]
    drawn_lengths: range | None
    """The lengths of the words if they were drawn; None if the user gave `words`."""
    own_test_words: bool


def split_words(
    oracle: Oracle,
    words: Iterable[Sequence[str]] | None,
    test_words: Iterable[Sequence[str]] | None,
    rng: np.random.Generator,
) -> WordSplit:
    """Split the words in a way that depends on neither their order nor their repeats."""
    notes: list[str] = []
    lengths = None
    if words is None:
        lengths = _default_lengths(oracle)
        drawn = rng.integers(lengths.start, lengths.stop, _DEFAULT_WORDS)
        pool = list(set(random_codes(rng, len(oracle.codec.letters), drawn)))
        source = f"random words of {lengths[0]} to {lengths[-1]} uniform symbols, without repeats"
    else:
        pool, source = given_words(oracle, words, "words", notes), "a fifth of the given words"
    pool = _shuffled(pool, rng)
    if test_words is None:
        test = pool[: max(1, round(len(pool) / 5))]
    else:
        test = _shuffled(given_words(oracle, test_words, "test_words", notes), rng)
        source = "the given test words"
    held_out = set(test)
    rest = [code for code in pool if code not in held_out]
    if words is not None and test_words is not None and len(rest) < len(pool):
        shared = len(pool) - len(rest)
        notes.append(f"{shared:,} of the words are test words too, and were used only as those.")
    cut = len(rest) // 5
    return WordSplit(test, rest[:cut], rest[cut:], source, notes, lengths, test_words is not None)


def given_words(
    oracle: Oracle, words: Iterable[Sequence[str]], name: str, notes: list[str]
) -> list[Code]:
    """Return the distinct words that the model can take, and note how many it cannot."""
    distinct = list(dict.fromkeys(oracle.codec.encode(words, name)))
    kept = [code for code in distinct if oracle.longest is None or len(code) <= oracle.longest]
    if not distinct:
        raise ExtractionError(f"{name} is empty. Give at least one word.")
    if not kept:
        raise ExtractionError(
            f"All of {name} are longer than the {oracle.longest} symbols that the model can take. "
            "Give shorter words."
        )
    if len(kept) < len(distinct):
        notes.append(
            f"{len(distinct) - len(kept):,} of {name} were left out: they are longer than the "
            f"{oracle.longest} symbols that the model can take."
        )
    return kept


def _shuffled(codes: list[Code], rng: np.random.Generator) -> list[Code]:
    ordered = shortlex(codes)
    return [ordered[index] for index in rng.permutation(len(ordered)).tolist()]


def _default_lengths(oracle: Oracle) -> range:
    size = len(oracle.codec.letters)
    if size == 1:
        low, high = 50, 250
    else:
        low = next(n for n in range(1, 64) if size**n >= _WORDS_OF_LEAST_LENGTH)
        high = low + 12
    if oracle.longest is not None and oracle.longest < high:
        low, high = min(low, (oracle.longest + 1) // 2), oracle.longest
    return range(low, high + 1)
