"""Automata with counters, of which the control sees only the signs."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike

from .._errors import AutomatonError, check_range, integer_array
from .._types import Ints, Label, WordLike
from .automaton import MemoryAutomaton

_MOST_COUNTERS = 6
_LARGEST_STEP = 2**31
# By the digits of a counter's views: 0 for negative, 1 for zero and 2 for positive.
_RELATIONS = {(0,): "<", (1,): "=", (2,): ">", (0, 1): "≤", (1, 2): "≥", (0, 2): "≠"}


class _Counters:
    def __init__(self, count: int, counters: int) -> None:
        self.values = np.zeros((counters, count), np.int64)

    def views(self, count: int) -> Ints:
        views = np.zeros(count, np.int64)
        for signs in np.sign(self.values[:, :count]):
            views = 3 * views + signs + 1
        return views

    def sizes(self, count: int) -> Ints:
        sizes: Ints = np.abs(self.values[:, :count]).max(axis=0)
        return sizes

    def apply(self, operations: Ints, count: int) -> None:
        self.values[:, :count] += operations.T


@final
class CounterAutomaton(MemoryAutomaton):
    """A deterministic automaton with k whole-number counters, which start at 0.

    It has 3^k views. Written in base 3, a view has one digit for each counter, the first counter's
    first: 0 if that is negative, 1 if it is zero, and 2 if it is positive.

    Args:
        alphabet: Distinct non-empty strings.
        transitions: Integers [state, view, symbol], each the number of a state.
        operations: Integers [state, view, symbol, counter], which are added to the counters. Here
            and in `transitions`, arrays broadcast, so [symbol, counter] will do.
        labels: [state, view]. True and False make it an acceptor.
        start: The start state.

    Raises:
        AutomatonError: The tables do not fit each other, or there are not 1 to 6 counters.
    """

    def __init__(
        self,
        alphabet: Iterable[str],
        transitions: ArrayLike,
        operations: ArrayLike,
        labels: Iterable[Iterable[Label]],
        start: int = 0,
    ) -> None:
        steps = integer_array(operations, "operations")
        if steps.ndim < 2 or not 1 <= steps.shape[-1] <= _MOST_COUNTERS:
            raise AutomatonError(
                f"operations has shape {steps.shape}, but must end with an axis for the symbols "
                f"and one for 1 to {_MOST_COUNTERS} counters."
            )
        check_range(steps, "operations", -_LARGEST_STEP, _LARGEST_STEP)
        counters = steps.shape[-1]
        super().__init__(alphabet, transitions, steps, labels, start, 3**counters, (counters,))

    @property
    def num_counters(self) -> int:
        """The number of counters. Pictures call a single one c, and several c1, c2 and so on."""
        return int(self._operations.shape[3])

    def final_counters(self, words: Iterable[WordLike]) -> Ints:
        """The counters after each word, as an array [words, counters]."""
        ending = self._run(words)
        values: Ints = ending.memories.values.T[ending.places]
        return values

    def _memories(self, lengths: Ints) -> _Counters:
        return _Counters(len(lengths), self.num_counters)

    def _name(self, counter: int) -> str:
        return "c" if self.num_counters == 1 else f"c{counter + 1}"

    def _conditions(self, views: Sequence[int]) -> list[str]:
        digits = np.transpose(np.unravel_index(views, (3,) * self.num_counters))
        rows = set(map(tuple, digits.tolist()))
        sides = [tuple(sorted(set(column))) for column in zip(*rows, strict=True)]
        if rows == set(product(*sides)):
            tests = [(i, _RELATIONS[side]) for i, side in enumerate(sides) if side in _RELATIONS]
            return [" and ".join(f"{self._name(i)}{relation}0" for i, relation in tests)]
        split = digits[:, next(i for i, side in enumerate(sides) if len(side) > 1)]
        parts = (np.array(views)[split == digit].tolist() for digit in np.unique(split))
        return [text for part in parts for text in self._conditions(part)]

    def _operation_text(self, operation: Any) -> str:
        steps = (f"{self._name(i)}{step:+d}" for i, step in enumerate(operation) if step)
        return " ".join(steps).replace("-", "\N{MINUS SIGN}")

    def _arguments(self) -> tuple[Any, ...]:
        return self._alphabet, self._table, self._operations, self._labels, self._start
