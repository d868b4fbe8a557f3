"""Deterministic finite automata and the algebra of their languages."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from typing import final

import numpy as np
from numpy.typing import ArrayLike

from ._algorithms.closures import Acceptor, concatenation, reversal, star
from ._algorithms.components import strong_components
from ._algorithms.counting import RankedWords, count_words
from ._algorithms.prefix_tree import prefix_tree
from ._algorithms.product import product
from ._algorithms.search import breadth_first
from ._errors import AutomatonError, brief, generator, state_mask, whole_number
from ._limits import SYMBOLS_RETURNED
from ._machine import Machine
from ._pictures.diagram import Diagram
from ._regex.build import regex_acceptor
from ._regex.eliminate import acceptor_regex
from ._types import Ints, Mask, Seed, Word, WordLike
from ._words import (
    check_alphabet,
    decode_rows,
    encode_batch,
    merge_alphabets,
    symbols_in,
    word_list,
)

_WORDS_AT_ONCE = 1024


@final
class DFA(Machine):
    """An immutable, complete deterministic finite automaton.

    `a & b`, `a | b`, `a ^ b` and `a - b` read both over the union of their alphabets, and do not
    minimise. `~a` is the complement over a's own alphabet. `a <= b` is inclusion of languages,
    whereas `a == b` compares tables: for languages, use `distinguishing_word`.

    Args:
        alphabet: Distinct non-empty strings.
        transitions: Integers [state, symbol], each the number of a state.
        accepting: The accepting states' numbers, or one Boolean for each state.
        start: The start state.

    Raises:
        AutomatonError: The table is ragged or incomplete, or a state is out of range.
    """

    _values = (False, True)

    def __init__(
        self,
        alphabet: Iterable[str],
        transitions: ArrayLike,
        accepting: Iterable[int],
        start: int = 0,
    ) -> None:
        super().__init__(alphabet, transitions, start)
        self._mask = state_mask(accepting, "accepting", self.num_states)
        self._codes = self._mask.view(np.int8)

    @staticmethod
    def from_regex(pattern: str, alphabet: Iterable[str] | None = None) -> DFA:
        """The minimal DFA of the words that `re.fullmatch(pattern, word)` matches.

        `.` and negated sets range over the alphabet, by default the characters that the pattern
        names. A group or alternative that spells a longer symbol, as `(good)`, is that symbol.

        Raises:
            AutomatonError: The pattern is malformed, is not regular, names a symbol outside the
                alphabet or passes a limit.
        """
        given = None if alphabet is None else check_alphabet(alphabet)
        symbols, acceptor = regex_acceptor(pattern, given)
        return DFA(symbols, *acceptor).minimize()

    @staticmethod
    def from_words(words: Iterable[WordLike], alphabet: Iterable[str] | None = None) -> DFA:
        """The minimal DFA of exactly these words, by default over their symbols, sorted."""
        batch = word_list(words)
        symbols = check_alphabet(symbols_in(batch) if alphabet is None else alphabet)
        encoded = encode_batch(batch, {symbol: column for column, symbol in enumerate(symbols)})
        return DFA(symbols, *prefix_tree(*encoded, len(symbols))).minimize()

    @cached_property
    def _accepting(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self._mask).tolist())

    @cached_property
    def _labels(self) -> tuple[bool, ...]:
        return tuple(self._mask.tolist())

    @property
    def accepting(self) -> tuple[int, ...]:
        """The accepting states, in rising order."""
        return self._accepting

    @property
    def labels(self) -> tuple[bool, ...]:
        """Whether each state accepts."""
        return self._labels

    def accepts(self, word: WordLike) -> bool:
        """Whether the word is in the language. Raises on a symbol outside the alphabet."""
        return bool(self._mask[self.path(word)[-1]])

    def accepts_many(self, words: Iterable[WordLike]) -> Mask:
        """`accepts` for a batch at array speed, as a Boolean array [words]."""
        return self._mask[self.final_states(words)]

    def is_empty(self) -> bool:
        """Whether no word is accepted."""
        return not self._mask[breadth_first(self._table, self._start).order].any()

    def is_finite(self) -> bool:
        """Whether finitely many words are accepted."""
        minimal = self._minimal()
        numbers = strong_components(minimal.table)
        on_cycle = (numbers[minimal.table] == numbers[:, None]).any(axis=1)
        return not (on_cycle & minimal.live()).any()

    def count_words(self, length: int) -> int:
        """The exact number of accepted words of this length."""
        return count_words(self._table, self._mask, self._start, whole_number(length, "length"))

    def words(self, length: int) -> Iterator[Word]:
        """The accepted words of this length, lazily, in the alphabet's order."""
        ranked = self._ranked(length)
        firsts = range(0, ranked.total, _WORDS_AT_ONCE)
        batches = (list(range(i, min(i + _WORDS_AT_ONCE, ranked.total))) for i in firsts)
        return (word for ranks in batches for word in decode_rows(ranked.at(ranks), self._alphabet))

    def sample_words(
        self, length: int, count: int, *, seed: Seed, distinct: bool = False
    ) -> list[Word]:
        """Draw `count` accepted words of this length, exactly uniformly however long or rare.

        Raises:
            AutomatonError: There is no such word, or with `distinct` fewer than `count`.
        """
        ranked, count = self._ranked(length), whole_number(count, "count")
        SYMBOLS_RETURNED.check(count * max(length, 1), "The sample")
        if ranked.total < (count if distinct else min(count, 1)):
            raise AutomatonError(
                f"Cannot draw {count} {'distinct ' * distinct}words of length {length}: the "
                f"language has {ranked.total}. Check count_words({length}) first."
            )
        if not count:
            return []
        ranks = ranked.random_ranks(count, distinct, generator(seed))
        return decode_rows(ranked.at(ranks), self._alphabet)

    def to_regex(self) -> str:
        """A Python regex for the language, which depends on nothing but language and alphabet.

        A symbol of several characters is written as a group, and the empty language as
        `[^\\s\\S]`. Raises if the regex would pass the limits on length or nesting.
        """
        return acceptor_regex(self._minimal(), self._alphabet)

    def concatenate(self, other: DFA) -> DFA:
        """The minimal DFA of a word of this language followed by one of the other's."""
        a, b = self._aligned(other)
        return DFA(a._alphabet, *concatenation(a._minimal(), b._minimal())).minimize()

    def star(self) -> DFA:
        """The minimal DFA of any number of this language's words, end to end."""
        return DFA(self._alphabet, *star(self._minimal())).minimize()

    def reverse(self) -> DFA:
        """The minimal DFA of this language's words read backwards."""
        return DFA(self._alphabet, *reversal(self._minimal())).minimize()

    def __and__(self, other: DFA) -> DFA:
        return self._combine(other, np.logical_and)

    def __or__(self, other: DFA) -> DFA:
        return self._combine(other, np.logical_or)

    def __xor__(self, other: DFA) -> DFA:
        return self._combine(other, np.logical_xor)

    def __sub__(self, other: DFA) -> DFA:
        return self._combine(other, np.greater)

    def __invert__(self) -> DFA:
        return DFA(self._alphabet, self._table, ~self._mask, self._start)

    def __le__(self, other: DFA) -> bool:
        return (self - other).is_empty()

    def _aligned(self, other: DFA) -> tuple[DFA, DFA]:
        if not isinstance(other, DFA):
            raise AutomatonError(f"Both operands must be DFAs, and {brief(other)} is not.")
        alphabet = merge_alphabets(self._alphabet, other._alphabet)
        return self.with_alphabet(alphabet), other.with_alphabet(alphabet)

    def _combine(self, other: DFA, accept: Callable[[Mask, Mask], Mask]) -> DFA:
        a, b = self._aligned(other)
        table, lefts, rights = product(a._table, b._table, (a._start, b._start))
        return DFA(a._alphabet, table, accept(a._mask[lefts], b._mask[rights]))

    def _minimal(self) -> Acceptor:
        minimal = self.minimize()
        return Acceptor(minimal._table, minimal._mask)

    def _diagram(self, hide_dead: bool) -> Diagram:
        diagram = Diagram(range(self.num_states), self._edges(), [self._start], self._accepting)
        return self._hide_dead(diagram, False) if hide_dead else diagram

    def _ranked(self, length: int) -> RankedWords:
        return RankedWords(self._table, self._mask, self._start, whole_number(length, "length"))

    def _rebuild(self, alphabet: Word, table: Ints, origins: Ints, start: int) -> DFA:
        return DFA(alphabet, table, np.append(self._mask, False)[origins], start)

    def _arguments(self) -> tuple[Hashable, ...]:
        return self._accepting, self._start
