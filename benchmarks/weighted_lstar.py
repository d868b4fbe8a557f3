"""A plain weighted L*, after Weiss, Goldberg and Yahav (2019), that asks one prefix at a time.

A row holds the next-symbol distributions after a prefix and each suffix, and two rows are equal if
all of those are within a tolerance. Equivalence is checked on words sampled from the model.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from dfa_core import ProbabilisticAutomaton, Word

Floats = NDArray[np.float64]

_CHECKED_WORDS = 200
_LONGEST = 100


class WeightedLStar:
    """`ask` gives one prefix's distribution, and may raise to end the learning."""

    def __init__(
        self, ask: Callable[[Word], Floats], alphabet: Sequence[str], tolerance: float
    ) -> None:
        self._ask, self._alphabet, self._tolerance = ask, alphabet, tolerance
        self.answers: dict[Word, Floats] = {}
        self._states: list[Word] = [()]
        self._suffixes: list[Word] = [()]
        self._rng = np.random.default_rng(0)

    def hypotheses(self) -> Iterator[ProbabilisticAutomaton]:
        """Yield the automaton of each closed table, until one passes the check."""
        while True:
            table = self._closed()
            rows = np.array([self._answer(state) for state in self._states])
            yield ProbabilisticAutomaton(self._alphabet, table, rows)
            if (suffix := self._new_suffix(table, rows)) is None:
                return
            self._suffixes.append(suffix)

    def _answer(self, word: Word) -> Floats:
        if word not in self.answers:
            self.answers[word] = self._ask(word)
        return self.answers[word]

    def _row(self, word: Word) -> Floats:
        return np.array([self._answer(word + suffix) for suffix in self._suffixes])

    def _closed(self) -> list[list[int]]:
        """Each transition goes to the nearest state, or becomes one if none is near enough."""
        rows, table = np.array([self._row(state) for state in self._states]), []
        for state in self._states:
            targets = []
            for symbol in self._alphabet:
                row = self._row((*state, symbol))
                gaps = np.abs(rows - row).sum(axis=2).max(axis=1) / 2
                if gaps.min() > self._tolerance:
                    self._states.append((*state, symbol))
                    rows, gaps = np.concatenate([rows, row[None]]), np.append(gaps, 0)
                targets.append(int(gaps.argmin()))
            table.append(targets)
        return table

    def _new_suffix(self, table: list[list[int]], rows: Floats) -> Word | None:
        """A suffix that splits a state, from the first sampled counterexample that has one."""
        for _ in range(_CHECKED_WORDS):
            word: Word = ()
            path = [0]
            while len(word) < _LONGEST:
                truth = self._answer(word)
                if self._differ(truth, rows[path[-1]]):
                    if suffix := self._splitting(word, path):
                        return suffix
                    break
                column = int(np.searchsorted(truth.cumsum(), self._rng.random()))
                if column >= len(self._alphabet):
                    break
                word += (self._alphabet[column],)
                path.append(table[path[-1]][column])
        return None

    def _splitting(self, word: Word, path: list[int]) -> Word | None:
        """As Rivest and Schapire. There is none if small errors have only added up."""
        for at in range(len(word) - 1, 0, -1):
            before = self._answer(self._states[path[at - 1]] + word[at - 1 :])
            if self._differ(before, self._answer(self._states[path[at]] + word[at:])):
                return word[at:]
        return None

    def _differ(self, one: Floats, other: Floats) -> bool:
        return bool(np.abs(one - other).sum() / 2 > self._tolerance)
