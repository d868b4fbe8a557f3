"""Labelled words, the weights that balance them, and their splits."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dfa_core import DFA, Word
from icl_data._errors import DataError, as_data_error
from icl_data._splits import selected_rows


class WordSet:
    """N words, labelled by a language. A torch DataLoader takes it as it is.

    Attributes:
        language: The DFA that gives the labels.
        words: N tuples of symbols.
        labels: bool [N], whether each word is a member.
        lengths: int64 [N].

    Raises:
        DataError: A word holds a symbol outside the language's alphabet.
    """

    def __init__(self, language: DFA, words: Iterable[Sequence[str]]) -> None:
        self.language = language
        self.words: list[Word] = [tuple(word) for word in words]
        with as_data_error():
            self.labels = language.accepts_many(self.words)
        self.lengths = np.array([len(word) for word in self.words], np.int64)

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]:
        """One row of `tokens`, `lengths`, `labels` (as int64) and `weights` (as float32)."""
        row = operator.index(index)
        return {
            "tokens": self.tokens[row],
            "lengths": self.lengths[row],
            "labels": np.int64(self.labels[row]),
            "weights": np.float32(self.weights[row]),
        }

    def __repr__(self) -> str:
        return f"<WordSet of {len(self)} words, {self.labels.sum()} of them members>"

    @cached_property
    def tokens(self) -> NDArray[np.int64]:
        """int64 [N, T]: each symbol's place in the alphabet, right-padded with `len(alphabet)`."""
        ids = {symbol: index for index, symbol in enumerate(self.language.alphabet)}
        tokens = np.full((len(self), self.lengths.max(initial=0)), len(ids), np.int64)
        filled = np.arange(tokens.shape[1]) < self.lengths[:, None]
        tokens[filled] = [ids[symbol] for word in self.words for symbol in word]
        return tokens

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """float64 [N], of mean 1. Weighted so, one constant answer scores exactly a half.

        The classes are first balanced within each length that has both, and then over the set.
        """
        within = _equalise(np.ones(len(self)), self.labels, self.lengths)
        return _equalise(within, self.labels, np.zeros_like(self.lengths))

    def subset(self, rows: slice | ArrayLike) -> "WordSet":
        """The words that a slice, row numbers or a Boolean mask [N] selects, weighted anew."""
        return WordSet(self.language, [self.words[row] for row in selected_rows(rows, len(self))])


@dataclass(frozen=True, eq=False)
class WordSplits:
    """Three sets of one language. No word is in two of them.

    Attributes:
        sparse: Whether one class has too few words at every length to give each split some. Then
            report `seen_lengths()` and `unseen_lengths()` separately.
    """

    train: WordSet
    validation: WordSet
    test: WordSet
    sparse: bool

    @property
    def language(self) -> DFA:
        """The minimal DFA of the language."""
        return self.train.language

    def seen_lengths(self, split: Literal["validation", "test"] = "test") -> WordSet:
        """That split's words of the lengths that occur in training.

        For a sparse language, training holds the only members of those lengths. They are added,
        with any other class of a length that the split lacks, so **those words are not held out**.
        For any other language this is the split itself.
        """
        own = self._held_out(split)
        own = own.subset(np.isin(own.lengths, self.train.lengths))
        if not self.sparse:
            return own
        reused = self.train.subset(~np.isin(strata(self.train), strata(own)))
        return WordSet(self.language, sorted(own.words + reused.words, key=len))

    def unseen_lengths(self, split: Literal["validation", "test"] = "test") -> WordSet:
        """That split's words of lengths that training lacks: none unless the language is sparse."""
        own = self._held_out(split)
        return own.subset(~np.isin(own.lengths, self.train.lengths))

    def _held_out(self, split: str) -> WordSet:
        if split not in ("validation", "test"):
            raise DataError(f"split must be 'validation' or 'test', not {split!r}.")
        return self.test if split == "test" else self.validation


def strata(words: WordSet) -> NDArray[np.int64]:
    """[N] numbers, equal for words of the same length and class."""
    return 2 * words.lengths + words.labels


def _equalise(
    weights: NDArray[np.float64], labels: NDArray[np.bool_], groups: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Rescale so that each group keeps its weight, and its classes have equal parts of it."""
    mass = np.zeros((groups.max(initial=0) + 1, 2))
    cells = groups, labels.astype(np.intp)
    np.add.at(mass, cells, weights)
    part = mass[groups].sum(axis=1) / np.count_nonzero(mass[groups], axis=1)
    return np.asarray(weights * part / mass[cells])
