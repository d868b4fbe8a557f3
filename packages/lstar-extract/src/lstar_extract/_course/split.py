"""Setting the test words aside, and dividing the rest into validation and training words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .._base.codes import Code, random_codes, shortlex
from .._base.errors import ExtractionError
from .._teacher.source import Source

Words = Iterable[Sequence[str]]

_DEFAULT_WORDS = 5000
# A learner asks for nearly every short word, so holding one out would measure nothing, and would
# bar the only counterexample to a small finite language. Default words start at a length that has
# at least this many.
_WORDS_OF_LEAST_LENGTH = 512


@dataclass(frozen=True)
class WordSplit:
    """Disjoint lists of distinct words, each in random order, so any head is a subsample.

    Only `longer`, the user's own longer words, may share some with `test`.
    """

    test: list[Code]
    validation: list[Code]
    training: list[Code]
    longer: list[Code]
    test_source: str
    notes: list[str]
    drawn_lengths: range | None
    """The lengths of the words if they were drawn; None if the user gave `words`."""
    drawn_tests: bool


def split_words(
    source: Source,
    words: Words | None,
    test_words: Words | None,
    longer_words: Words | None,
    rng: np.random.Generator,
) -> WordSplit:
    """Split the words in a way that depends on neither their order nor their repeats."""
    notes: list[str] = []
    lengths, drawn = None, ""
    if words is None:
        lengths = _default_lengths(source)
        sizes = rng.integers(lengths.start, lengths.stop, _DEFAULT_WORDS)
        pool = list(set(random_codes(rng, len(source.codec.letters), sizes)))
        drawn = f"random words of {lengths[0]} to {lengths[-1]} uniform symbols, without repeats"
    else:
        pool = given_words(source, words, "words", notes)
    pool = shuffled(pool, rng)
    # No other word shows the start state's own label, so the empty word is for training.
    if "" in pool and len(pool) > 1:
        pool.append(pool.pop(pool.index("")))
    if test_words is None:
        test = pool[: max(1, round(len(pool) / 5))]
    else:
        test = shuffled(given_words(source, test_words, "test_words", notes), rng)
    longer: list[Code] = []
    if longer_words is not None:
        # A stream of their own, so that they change no other draw.
        given = given_words(source, longer_words, "longer_words", notes)
        longer = shuffled(given, np.random.default_rng(0))
    held_out = {*test, *longer}
    rest = [code for code in pool if code not in held_out]
    if words is not None and (shared := len(pool) - len(rest) - len(test) * (test_words is None)):
        notes.append(f"{shared:,} of the words are test words too, and were used only as those.")
    validation, training = rest[: len(rest) // 5], rest[len(rest) // 5 :]
    training.sort(key=bool)
    origin = origin_of_tests(words, test_words, drawn)
    drawn_tests = words is None and test_words is None
    return WordSplit(test, validation, training, longer, origin, notes, lengths, drawn_tests)


def origin_of_tests(words: object, test_words: object, drawn: str) -> str:
    """Say where the test words came from, given what the user passed."""
    if test_words is not None:
        return "the given test words"
    return drawn if words is None else "a fifth of the given words"


def encoded(source: Source, words: Words, name: str) -> list[Code]:
    """Return the codes of at least one word. An error calls them `name`."""
    if not (codes := source.codec.encode(words, name)):
        raise ExtractionError(f"{name} is empty. Give at least one word.")
    return codes


def given_words(source: Source, words: Words, name: str, notes: list[str]) -> list[Code]:
    """Return the distinct words that the model can take, and note how many it cannot."""
    distinct = list(dict.fromkeys(encoded(source, words, name)))
    kept = [code for code in distinct if source.longest is None or len(code) <= source.longest]
    if not kept:
        raise ExtractionError(
            f"All of {name} are longer than the {source.longest} symbols that the model can take. "
            "Give shorter words."
        )
    if len(kept) < len(distinct):
        notes.append(
            f"{len(distinct) - len(kept):,} of {name} were left out: they are longer than the "
            f"{source.longest} symbols that the model can take."
        )
    return kept


def shuffled(codes: list[Code], rng: np.random.Generator) -> list[Code]:
    """Shuffle the words in a way that does not depend on their order."""
    ordered = shortlex(codes)
    return [ordered[index] for index in rng.permutation(len(ordered)).tolist()]


def _default_lengths(source: Source) -> range:
    size = len(source.codec.letters)
    if size == 1:
        low, high = 50, 250
    else:
        low = next(n for n in range(1, 64) if size**n >= _WORDS_OF_LEAST_LENGTH)
        high = low + 12
    if source.longest is not None and source.longest < high:
        low, high = min(low, (source.longest + 1) // 2), source.longest
    return range(low, high + 1)
