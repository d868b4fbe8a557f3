"""The subset construction with empty moves. It can be exponential, so it runs on a budget."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np

from .._limits import NEW_SUBSETS, SUBSET_STEPS, TRANSITIONS
from .._types import Ints, Mask

Symbols = tuple[int, ...]


@dataclass
class Network:
    """A nondeterministic automaton under construction, over symbols 0 to `width - 1`."""

    width: int
    moves: list[list[tuple[Symbols, int]]] = field(default_factory=list)
    empty_moves: list[list[int]] = field(default_factory=list)

    def add_states(self, count: int = 1) -> int:
        """Add states and return the first one's number."""
        for _ in range(count):
            self.moves.append([])
            self.empty_moves.append([])
        return len(self.moves) - count

    def add_table(self, table: Ints, live: Mask, *, backwards: bool = False) -> int:
        """Add a table's states, with the transitions into `live` ones; return their offset."""
        offset = self.add_states(len(table))
        sources, symbols = np.nonzero(live[table])
        ends = (sources + offset).tolist(), (table[sources, symbols] + offset).tolist()
        singles = [(symbol,) for symbol in range(self.width)]
        for symbol, tail, head in zip(
            symbols.tolist(), *ends[:: -1 if backwards else 1], strict=True
        ):
            self.moves[tail].append((singles[symbol], head))
        return offset

    def closure(self, states: Iterable[int]) -> set[int]:
        reached, empty_moves = set(states), self.empty_moves
        pending = [state for state in reached if empty_moves[state]]
        for state in pending:
            for target in empty_moves[state]:
                if target not in reached:
                    reached.add(target)
                    pending.append(target)
        return reached

    def determinize(
        self, starts: Iterable[int], accepting: Collection[int], most: int | None = None
    ) -> tuple[Ints, Mask]:
        """A table that starts at 0, and its accepting mask. `most` tightens the limit on states."""
        classes, moves = self._symbol_classes()
        width, finals = max(classes, default=-1) + 1, set(accepting)
        costs = [
            1 + sum(len(label) for label, _ in row) + len(empty)
            for row, empty in zip(moves, self.empty_moves, strict=True)
        ]
        # One visit to each state is linear work, so it is free: only blow-up spends the budget.
        steps, spare = -sum(costs), len(moves) if most is None else most - NEW_SUBSETS.most
        subsets = [tuple(sorted(set(starts)))]
        numbers, cells, accepts = {subsets[0]: 0}, [], []
        for subset in subsets:
            members = self.closure(subset)
            accepts.append(not finals.isdisjoint(members))
            successors: list[set[int]] = [set() for _ in range(width)]
            for state in members:
                steps += costs[state]
                for label, target in moves[state]:
                    for symbol in label:
                        successors[symbol].add(target)
            for targets in successors:
                key = tuple(sorted(targets))
                cells.append(number := numbers.setdefault(key, len(subsets)))
                if number == len(subsets):
                    subsets.append(key)
            NEW_SUBSETS.check(len(subsets) - spare, "Determinising")
            SUBSET_STEPS.check(steps, "Determinising")
            TRANSITIONS.check(len(subsets) * self.width, "Determinising")
        table = np.array(cells, np.int64).reshape(len(subsets), width)
        return table[:, classes], np.array(accepts)

    def _symbol_classes(self) -> tuple[list[int], list[list[tuple[Symbols, int]]]]:
        """Merge symbols that no move tells apart, so that `.` over a wide alphabet costs one."""
        labels = list(dict.fromkeys(label for row in self.moves for label, _ in row))
        uses: list[list[int]] = [[] for _ in range(self.width)]
        for index, label in enumerate(labels):
            for symbol in label:
                uses[symbol].append(index)
        numbers: dict[tuple[int, ...], int] = {}
        classes = [numbers.setdefault(tuple(use), len(numbers)) for use in uses]
        if len(numbers) == self.width:
            return classes, self.moves
        merged = {label: tuple({classes[symbol] for symbol in label}) for label in labels}
        return classes, [[(merged[label], target) for label, target in row] for row in self.moves]
