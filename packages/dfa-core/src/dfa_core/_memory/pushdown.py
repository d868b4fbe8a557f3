"""Automata with a stack, of which the control sees only the top."""

from collections.abc import Iterable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike

from .._errors import check_range, integer_array
from .._pictures.figure import symbol_text
from .._types import Ints, Label, Word, WordLike
from .._words import check_alphabet
from .automaton import MemoryAutomaton


class _Stacks:
    """Each word has its own stretch of `cells`: a 0 at the bottom, and room for every push."""

    def __init__(self, lengths: Ints) -> None:
        self.bottoms = np.cumsum(lengths + 2) - (lengths + 2)
        self.tops = self.bottoms.copy()
        self.cells = np.zeros(int((lengths + 2).sum()), np.int32)

    def views(self, count: int) -> Ints:
        return self.cells.take(self.tops[:count])

    def sizes(self, count: int) -> Ints:
        return self.tops[:count] - self.bottoms[:count]

    def apply(self, operations: Ints, count: int) -> None:
        tops = self.tops[:count]
        self.cells[tops + 1] = operations  # Above the top it is read only after a push.
        np.maximum(tops + np.sign(operations), self.bottoms[:count], out=tops)


@final
class PushdownAutomaton(MemoryAutomaton):
    """A deterministic automaton with a stack, which makes one move for each symbol.

    The view is 0 while the stack is empty, and g while `stack_alphabet[g - 1]` is on top.

    Args:
        alphabet: Distinct non-empty strings.
        transitions: Integers [state, view, symbol], each the number of a state.
        operations: Integers [state, view, symbol]. 0 leaves the stack alone, -1 pops it unless it
            is empty, and g pushes `stack_alphabet[g - 1]`. Here and in `transitions`, arrays
            broadcast, so [symbol] will do.
        labels: [state, view]. True and False make it an acceptor.
        stack_alphabet: Distinct non-empty strings.
        start: The start state.

    Raises:
        AutomatonError: The tables do not fit each other.
    """

    def __init__(
        self,
        alphabet: Iterable[str],
        transitions: ArrayLike,
        operations: ArrayLike,
        labels: Iterable[Iterable[Label]],
        stack_alphabet: Iterable[str],
        start: int = 0,
    ) -> None:
        self._stack_alphabet = check_alphabet(stack_alphabet)
        moves, views = integer_array(operations, "operations"), len(self._stack_alphabet) + 1
        check_range(moves, "operations", -1, views)
        super().__init__(alphabet, transitions, moves, labels, start, views)

    @property
    def stack_alphabet(self) -> Word:
        """The symbols that the stack can hold."""
        return self._stack_alphabet

    def final_stacks(self, words: Iterable[WordLike]) -> list[Word]:
        """The stack after each word, with its top last."""
        ending, names = self._run(words), ("", *self._stack_alphabet)
        stacks = ending.memories
        spans = zip(stacks.bottoms[ending.places], stacks.tops[ending.places], strict=True)
        return [tuple(names[g] for g in stacks.cells[low + 1 : top + 1]) for low, top in spans]

    def _memories(self, lengths: Ints) -> _Stacks:
        return _Stacks(lengths)

    def _conditions(self, views: Sequence[int]) -> list[str]:
        if list(views) == list(range(1, len(self._stack_alphabet) + 1)):
            return ["not empty"]
        return [f"top {symbol_text(self._stack_alphabet[g - 1])}" if g else "empty" for g in views]

    def _operation_text(self, operation: Any) -> str:
        if operation > 0:
            return f"push {symbol_text(self._stack_alphabet[operation - 1])}"
        return "pop" if operation else ""

    def _arguments(self) -> tuple[Any, ...]:
        tables = self._table, self._operations, self._labels
        return self._alphabet, *tables, self._stack_alphabet, self._start
