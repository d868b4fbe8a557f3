"""Members and non-members in equal numbers at each length, drawn by counting paths."""

from collections.abc import Iterable

import numpy as np

from dfa_core import DFA, Word
from icl_data._errors import DataError, as_data_error, checked_count, checked_share
from icl_data._splits import SPLITS, stream
from icl_data._words import languages
from icl_data._words.dataset import WordSet
from icl_data._words.near_misses import near_misses as draw_near_misses

_PAPER_LENGTHS = (*range(16), 20, 25, 30)
_SPARSE_LENGTHS = tuple(range(65))
_MOST_SYMBOLS = 200_000_000
# Where one class is scarce, the other still gets this share of `per_length`.
_LEAST_SHARE = 0.1


def balanced_words(
    language: languages.LanguageLike,
    *,
    lengths: Iterable[int] | None = None,
    per_length: int = 300,
    near_misses: float = 0.5,
    seed: int = 0,
) -> WordSet:
    """Distinct labelled words, shortest first, half of each length's in the language.

    Where a length has too few of one class, all of those are taken, with as many of the other or
    a tenth of `per_length`, whichever is more. The set's `weights` make up the difference.

    Args:
        language: Whatever `language` takes.
        lengths: By default 0 to 15, 20, 25 and 30; for a sparse language, 0 to 64.
        per_length: The most words of one length.
        near_misses: The share of non-members to draw one edit away from a member. The rest,
            like the members, are uniform among the words of their length.

    Raises:
        DataError: A setting is invalid, or these lengths have no member or no non-member.
    """
    dfa = languages.language(language)
    per_length = checked_count("per_length", per_length, 2)
    near_misses = checked_share("near_misses", near_misses)
    words: list[Word] = []
    with as_data_error():
        if lengths is None:
            lengths = _SPARSE_LENGTHS if is_sparse(dfa, _PAPER_LENGTHS) else _PAPER_LENGTHS
        if not isinstance(lengths, Iterable):
            raise DataError(f"lengths must be a list such as range(16), not {lengths!r}.")
        chosen = sorted({checked_count("A length", length) for length in lengths})
        _check_size(len(dfa.alphabet), chosen, per_length)
        for length in chosen:
            words += _of_length(dfa, length, per_length, near_misses, stream(seed, "words", length))
    drawn = WordSet(dfa, words)
    if drawn.labels.all() or not drawn.labels.any():
        missing = "non-member" if drawn.labels.any() else "member"
        raise DataError(
            f"The language has no {missing} of the chosen lengths over {dfa.alphabet}, so no set "
            "is balanced. Pass other lengths, or widen it with language(..., alphabet=...)."
        )
    return drawn


def _check_size(width: int, lengths: list[int], per_length: int) -> None:
    symbols = sum(n * min(per_length, width ** min(n, 64)) for n in lengths)
    if symbols > _MOST_SYMBOLS:
        raise DataError(
            f"These words would have up to {symbols:,} symbols and need {symbols * 8 / 1e9:,.1f} "
            f"GB. The limit is {_MOST_SYMBOLS:,} symbols. Lower per_length or the lengths."
        )


def is_sparse(dfa: DFA, lengths: Iterable[int]) -> bool:
    """Whether at no length both classes have a word for every split."""
    return all(min(_counts(dfa, length)) < len(SPLITS) for length in lengths)


def _counts(dfa: DFA, length: int) -> tuple[int, int]:
    members = dfa.count_words(length)
    return members, len(dfa.alphabet) ** length - members


def _of_length(
    dfa: DFA, length: int, per_length: int, near_share: float, rng: np.random.Generator
) -> list[Word]:
    available = _counts(dfa, length)
    quota = min(per_length // 2, max(min(available), round(per_length * _LEAST_SHARE), 1))
    members, others = (min(quota, count) for count in available)
    near = draw_near_misses(dfa, length, round(others * near_share), rng)
    uniform = (~dfa).sample_words(length, others, seed=rng, distinct=True)
    words = dfa.sample_words(length, members, seed=rng, distinct=True)
    words += list(dict.fromkeys(near + uniform))[:others]
    return [words[index] for index in rng.permutation(len(words))]
