"""What every deterministic type shares: an alphabet and a complete, read-only transition table."""

from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._algorithms.components import strong_components
from ._complexity import Complexity, measure
from ._errors import AutomatonError, check_range, integer_array, state_number
from ._pictures.diagram import Edge
from ._pictures.notebook import Displayed
from ._types import Ints, Word, WordLike
from ._words import check_alphabet, encode, sorted_columns


class Table(Displayed):
    def __init__(self, alphabet: Iterable[str], transitions: ArrayLike) -> None:
        self._alphabet = check_alphabet(alphabet)
        table = integer_array(transitions, "transitions")
        if table.ndim != 2 or not len(table) or table.shape[1] != len(self._alphabet):
            raise AutomatonError(
                f"transitions has shape {table.shape}, but it needs a row for each state, at "
                f"least one, and a column for each of the {len(self._alphabet)} symbols."
            )
        check_range(table, "transitions", 0, len(table))
        self._table: Ints = np.array(table, np.int64, order="C")
        self._table.flags.writeable = False

    @property
    def alphabet(self) -> Word:
        """The symbols, in the order of the table's columns."""
        return self._alphabet

    @property
    def transitions(self) -> Ints:
        """The read-only int64 table [state, symbol] of successors."""
        return self._table

    @property
    def num_states(self) -> int:
        """The number of states. Dead and unreachable ones count."""
        return len(self._table)

    def components(self) -> list[tuple[int, ...]]:
        """The strongly connected components; transitions never lead to an earlier one."""
        numbers = strong_components(self._table).tolist()
        groups: list[list[int]] = [[] for _ in range(max(numbers) + 1)]
        for state, number in enumerate(numbers):
            groups[number].append(state)
        return [tuple(group) for group in reversed(groups)]

    def complexity(self) -> Complexity:
        """States, excess edges, absorbing states, components and reducibility."""
        return measure(self._table, self._reducible())

    def _reducible(self) -> bool | None:
        return None

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {symbol: column for column, symbol in enumerate(self._alphabet)}

    def _path(self, word: WordLike, start: int) -> list[int]:
        width, successor = len(self._alphabet), self._table.ravel().data
        states = [state := state_number(start, "start", len(self._table))]
        for symbol in encode(word, self._columns):
            states.append(state := successor[state * width + symbol])
        return states

    def _edges(self) -> Iterator[Edge]:
        for state, row in enumerate(self._table):
            for symbol, target in zip(self._alphabet, row.tolist(), strict=True):
                yield state, symbol, target

    def _edges_from(self, start: int, word: WordLike) -> set[Edge]:
        states = self._path(word, start)
        return set(zip(states, word, states[1:], strict=False))

    def _arguments(self) -> tuple[Hashable, ...]:
        """The constructor's arguments after the alphabet and the table."""
        return ()

    def _identity(self) -> Hashable:
        table = self._table.take(sorted_columns(self._alphabet), axis=1)
        return frozenset(self._alphabet), table.shape, table.tobytes(), self._arguments()

    @cached_property
    def _hash(self) -> int:
        return hash(self._identity())

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        """The same type, table, outputs and start. The order of the columns does not matter."""
        if not isinstance(other, type(self)):
            return NotImplemented
        return self._identity() == other._identity()

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy goes through the constructor, so it is read-only and has no stale hash.
        return type(self), (self._alphabet, self._table, *self._arguments())

    def __repr__(self) -> str:
        if self._table.size > 64 or self.num_states > 32:
            return (
                f"<{type(self).__name__}: {self.num_states} states, {len(self._alphabet)} symbols>"
            )
        arguments = (self._alphabet, self._table.tolist(), *self._arguments())
        return f"{type(self).__name__}({', '.join(map(repr, arguments))})"
