"""What DFAs and Moore machines share: a start state, and an output for every state."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ._algorithms.minimize import minimal_table
from ._algorithms.running import final_states
from ._algorithms.search import breadth_first, distances_to
from ._algorithms.separation import characterising_set, separating_word
from ._errors import AutomatonError, brief, state_number
from ._labels import label_array
from ._limits import SYMBOLS_RETURNED
from ._pictures.diagram import Diagram, Edge
from ._table import Table
from ._types import Ints, Label, Word, WordLike
from ._words import check_alphabet, decode, encode_batch, merge_alphabets, sorted_columns, word_list

_BLOCK = 4096  # words encoded and run together, so that their symbols stay in cache


class Machine(Table):
    # State s outputs _values[_codes[s]]; the values are distinct.
    _codes: Ints
    _values: tuple[Label, ...]

    def __init__(self, alphabet: Iterable[str], transitions: ArrayLike, start: int) -> None:
        super().__init__(alphabet, transitions)
        self._start = state_number(start, "start", self.num_states)

    @abstractmethod
    def _rebuild(self, alphabet: Word, table: Ints, origins: Ints, start: int) -> Self:
        """A machine whose state s outputs what `origins[s]` does here; -1 is a dead state."""

    @property
    def start(self) -> int:
        """The start state."""
        return self._start

    def path(self, word: WordLike) -> list[int]:
        """The `len(word) + 1` states that a word visits. Raises on a foreign symbol."""
        return self._path(word, self._start)

    def final_states(self, words: Iterable[WordLike]) -> Ints:
        """The state after each word, as an array [words]. Raises on a foreign symbol."""
        batch = word_list(words)
        states = np.empty(len(batch), np.int64)
        for first in range(0, len(batch), _BLOCK):
            encoded = encode_batch(batch[first : first + _BLOCK], self._columns)
            states[first : first + _BLOCK] = final_states(self._table, self._start, *encoded)
        return states

    def outputs(self, words: Iterable[WordLike]) -> list[Label]:
        """The label after each word; a DFA's are True and False. Raises on a foreign symbol."""
        codes = self._codes[self.final_states(words)]
        labels: list[Label] = label_array(self._values)[codes].tolist()
        return labels

    def minimize(self) -> Self:
        """The canonical machine with the fewest states and the same outputs.

        States are numbered breadth first from 0, taking symbols in sorted order, so equivalent
        machines over the same symbols give equal results. The alphabet keeps its order.
        """
        columns = sorted_columns(self._alphabet)
        table, origins = minimal_table(self._table, self._codes, self._start, columns)
        return self._rebuild(self._alphabet, table, origins, 0)

    def with_alphabet(self, symbols: Iterable[str]) -> Self:
        """This machine over exactly `symbols`, in their order.

        New symbols lead to a new dead state, which rejects or outputs None. Symbols left out are
        dropped, along with the words that hold them.
        """
        alphabet = check_alphabet(symbols)
        if alphabet == self._alphabet:
            return self
        columns = [self._columns.get(symbol, -1) for symbol in alphabet]
        table = np.pad(self._table, (0, 1), constant_values=self.num_states)[:, columns]
        origins = np.append(np.arange(self.num_states), -1)
        size = self.num_states + (-1 in columns)
        return self._rebuild(alphabet, table[:size], origins[:size], self._start)

    def distinguishing_word(self, other: Machine) -> Word | None:
        """A shortest word on which the outputs differ, or None if there is none.

        Both are read over the union of their alphabets. The answer may be the empty word `()`,
        so test it with `is None`.
        """
        if not isinstance(other, Machine):
            raise AutomatonError(f"Expected a DFA or a MooreMachine, not {brief(other)}.")
        alphabet = merge_alphabets(self._alphabet, other._alphabet)
        left, right = self.with_alphabet(alphabet), other.with_alphabet(alphabet)
        numbers = {value: code for code, value in enumerate(left._values)}
        recoded = np.array([numbers.get(value, -1) for value in right._values])
        word = separating_word(
            np.concatenate([left._table, right._table + left.num_states]),
            np.concatenate([left._codes, recoded[right._codes]]),
            left._start,
            right._start + left.num_states,
        )
        return None if word is None else decode(word, alphabet)

    def access_words(self) -> dict[int, Word]:
        """Each reachable state with the first word that leads to it, in shortlex order."""
        tree = breadth_first(self._table, self._start)
        edges = [divmod(edge, len(self._alphabet)) for edge in tree.via[tree.order[1:]].tolist()]
        depths = [0]
        for parent, _ in edges:
            depths.append(depths[parent] + 1)
        SYMBOLS_RETURNED.check(sum(depths), "The set of access words")
        words: list[Word] = [()]
        for parent, symbol in edges:
            words.append((*words[parent], self._alphabet[symbol]))
        return dict(zip(tree.order.tolist(), words, strict=True))

    def separating_suffix(self, first: int, second: int) -> Word | None:
        """A shortest word whose output differs between two states; None if they are equivalent."""
        first = state_number(first, "first", self.num_states)
        second = state_number(second, "second", self.num_states)
        word = separating_word(self._table, self._codes, first, second)
        return None if word is None else decode(word, self._alphabet)

    def separating_suffixes(self) -> list[Word]:
        """The W method's characterising set: it tells every two inequivalent states apart.

        It starts with `()`, is sorted by length and holds at most `num_states` words.
        """
        return [decode(w, self._alphabet) for w in characterising_set(self._table, self._codes)]

    def _reducible(self) -> bool:
        return self.minimize().num_states < self.num_states

    def _hide_dead(self, diagram: Diagram, dead_label: Label) -> Diagram:
        alive = np.array([value is not dead_label for value in self._values])[self._codes]
        distances = distances_to(self._table, np.flatnonzero(alive))
        return diagram.without(set(np.flatnonzero(distances < 0).tolist()))

    def _edges_taken(self, word: WordLike) -> set[Edge]:
        return self._edges_from(self._start, word)
