"""Angluin's L*, with one suffix for each counterexample as Rivest and Schapire have it.

The states' rows are always distinct, so the table is never inconsistent. With n states, k symbols
and e suffixes it holds n k e answers, asked a block of rows or a column at a time.
"""

from collections.abc import Sequence

import numpy as np

from ..._base.codes import Code, Ints
from ..._base.hypothesis import Hypothesis
from ..._teacher.oracle import UNKNOWN, Oracle
from .rivest_schapire import Split


class ObservationTable:
    """Row 0 is the empty word's; row 1 + q k + a is that of state q followed by symbol a."""

    def __init__(self, oracle: Oracle) -> None:
        self._oracle = oracle
        self._letters = oracle.codec.letters
        self.access: list[Code] = [""]
        self._prefixes: list[Code] = [""]
        self._suffixes: list[Code] = [""]
        self._cells = self._ask(self._prefixes, self._suffixes)
        self._state_rows = [0]
        self._targets: list[int] = []

    def hypothesis(self) -> Hypothesis:
        """Close the table and return the automaton."""
        while unexpanded := self.access[(len(self._prefixes) - 1) // len(self._letters) :]:
            prefixes = [word + letter for word in unexpanded for letter in self._letters]
            self._cells = np.vstack([self._cells, self._ask(prefixes, self._suffixes)])
            self._prefixes += prefixes
            self._match_rows(len(self._targets))
        return Hypothesis(
            np.array(self._targets, dtype=np.intp).reshape(len(self.access), -1),
            self._cells[self._state_rows, 0].astype(np.intp),
        )

    def refine(self, splits: Sequence[Split]) -> None:
        """Add suffixes, shortest first, until none of `splits` refutes a transition."""
        splits = sorted(splits, key=lambda split: len(split.suffix))
        while splits := self._still_open(splits):
            suffix = splits[0].suffix
            self._cells = np.hstack([self._cells, self._ask(self._prefixes, [suffix])])
            self._suffixes.append(suffix)
            self._match_rows(0)

    def _still_open(self, splits: Sequence[Split]) -> list[Split]:
        """Keep the splits whose suffix still tells a transition's word from its target's."""
        words = []
        for state, symbol, suffix in splits:
            transition = state * len(self._letters) + symbol
            target = self.access[self._targets[transition]]
            words += [self._prefixes[1 + transition] + suffix, target + suffix]
        pairs = zip(splits, self._oracle.ask(words).reshape(-1, 2).tolist(), strict=True)
        return [split for split, (own, other) in pairs if other not in (own, UNKNOWN)]

    def _ask(self, prefixes: Sequence[Code], suffixes: Sequence[Code]) -> Ints:
        answers = self._oracle.ask([prefix + suffix for prefix in prefixes for suffix in suffixes])
        return answers.reshape(len(prefixes), len(suffixes))

    def _match_rows(self, first: int) -> None:
        """Find the target of each transition from `first` on; a row like no state's is a state."""
        state_of = {self._cells[row].tobytes(): q for q, row in enumerate(self._state_rows)}
        del self._targets[first:]
        for row in range(1 + first, len(self._prefixes)):
            key = self._cells[row].tobytes()
            if key not in state_of:
                state_of[key] = self._state_for(row)
            self._targets.append(state_of[key])

    def _state_for(self, row: int) -> int:
        if self._oracle.too_long:
            self._oracle.budget.tick()
            # A word that is too long for the model leaves a hole, which matches anything.
            cells, states = self._cells[row], self._cells[self._state_rows]
            alike = ((states == cells) | (states == UNKNOWN) | (cells == UNKNOWN)).all(axis=1)
            if alike.any():
                return int(alike.argmax())
        self._state_rows.append(row)
        self.access.append(self._prefixes[row])
        return len(self.access) - 1
