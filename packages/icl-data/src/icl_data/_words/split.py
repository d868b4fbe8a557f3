"""Disjoint splits of a balanced word set."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from icl_data._errors import DataError, checked_share
from icl_data._splits import SPLITS, check_one_per_split, deal, stream
from icl_data._words.balance import balanced_words, is_sparse
from icl_data._words.dataset import WordSet, WordSplits, strata
from icl_data._words.languages import LanguageLike


def make_words(
    language: LanguageLike,
    *,
    lengths: Iterable[int] | None = None,
    per_length: int = 300,
    near_misses: float = 0.5,
    fractions: Sequence[float] = (0.7, 0.1, 0.2),
    seed: int = 0,
) -> WordSplits:
    """Draw `balanced_words` and split them, so that no word is in two splits.

    The members of each length, and its non-members, are shared out by `fractions` (train,
    validation, test); a group of fewer than three goes to training. A sparse language has too few
    members of a length to share, so whole lengths are held out first, by the same fractions.

    Raises:
        DataError: As `balanced_words` does, or the fractions are invalid.
    """
    check_one_per_split("fractions", fractions)
    fractions = [checked_share("A fraction", fraction) for fraction in fractions]
    if not math.isclose(sum(fractions), 1) or not fractions[0]:
        raise DataError(f"fractions must sum to 1 and leave words for training, not {fractions}.")
    words = balanced_words(
        language, lengths=lengths, per_length=per_length, near_misses=near_misses, seed=seed
    )
    rng = stream(seed, "splits")
    homes = deal(strata(words), fractions, rng)
    sparse = is_sparse(words.language, np.unique(words.lengths).tolist())
    if sparse:
        held_out = _deal_lengths(words, fractions, rng)
        homes = np.where(held_out > 0, held_out, homes)
    train, validation, test = (words.subset(homes == split) for split in range(len(SPLITS)))
    return WordSplits(train, validation, test, sparse)


def _deal_lengths(
    words: WordSet, fractions: Sequence[float], rng: np.random.Generator
) -> NDArray[np.int64]:
    """Each word's split when lengths are dealt whole, grouped by which classes they have."""
    _, rows = np.unique(words.lengths, return_inverse=True)
    classes = np.zeros(rows.max() + 1, np.int64)
    np.bitwise_or.at(classes, rows, 1 + words.labels)
    return deal(classes, fractions, rng)[rows]
