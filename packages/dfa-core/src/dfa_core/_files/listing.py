"""Automata as files list them: named states and edges, perhaps partial or nondeterministic."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from .._dfa import DFA
from .._errors import AutomatonError, brief
from .._limits import STATES, TRANSITIONS
from .._moore import MooreMachine
from .._nfa import NFA
from .._types import Ints, Label, Word

EMPTY_MOVES = {"ε", "ϵ", "λ", "<eps>", "<epsilon>"}


@dataclass
class Listing:
    """States are numbered in the order in which they are first named; symbols are sorted."""

    numbers: dict[Hashable, int] = field(default_factory=dict)
    edges: list[tuple[int, str | None, int]] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)

    def state(self, name: Hashable) -> int:
        return self.numbers.setdefault(name, len(self.numbers))

    def add_edge(self, source: Hashable, symbol: str | None, target: Hashable) -> None:
        self.edges.append((self.state(source), symbol, self.state(target)))

    def acceptor(self, accepting: list[int]) -> DFA:
        alphabet = self._alphabet()
        if self._nondeterminism() is None:
            return DFA(alphabet, self._table(alphabet), accepting, self.starts[0])
        return NFA(alphabet, len(self.numbers), self.edges, accepting, self.starts).determinize()

    def moore(self, labels: Sequence[Label]) -> MooreMachine:
        """`labels` has one output for each state; the dead state's is None."""
        alphabet = self._deterministic_alphabet()
        table = self._table(alphabet)
        return MooreMachine(alphabet, table, [*labels, None][: len(table)], self.starts[0])

    def mealy(self, outputs: Sequence[Label]) -> MooreMachine:
        """`outputs` has one for each edge. A Moore state is a state with the output just given."""
        self._deterministic_alphabet()
        leaving: list[dict[str | None, tuple[int, Label]]] = [{} for _ in self.numbers]
        for (source, symbol, target), output in zip(self.edges, outputs, strict=True):
            if leaving[source].setdefault(symbol, (target, output))[1] != output:
                raise AutomatonError(
                    f"State {self._name(source)} has two outputs for {brief(symbol)}. Keep one."
                )
        first: list[tuple[int, Label]] = [(self.starts[0], None)]
        pairs = list(dict.fromkeys(first + [pair for row in leaving for pair in row.values()]))
        TRANSITIONS.check(sum(len(leaving[state]) for state, _ in pairs), "The Moore machine")
        moore = Listing({pair: number for number, pair in enumerate(pairs)}, starts=[0])
        for pair in pairs:
            for symbol, following in leaving[pair[0]].items():
                moore.add_edge(pair, symbol, following)
        return moore.moore([output for _, output in pairs])

    def _alphabet(self) -> Word:
        STATES.check(len(self.numbers), "The automaton")
        return tuple(sorted({symbol for _, symbol, _ in self.edges if symbol is not None}))

    def _deterministic_alphabet(self) -> Word:
        if cause := self._nondeterminism():
            raise AutomatonError(f"A machine with outputs must be deterministic, but {cause}.")
        return self._alphabet()

    def _nondeterminism(self) -> str | None:
        if len(set(self.starts)) > 1:
            return "it has several start states"
        targets: dict[tuple[int, str], int] = {}
        for source, symbol, target in self.edges:
            if symbol is None:
                return f"state {self._name(source)} has an empty move"
            if targets.setdefault((source, symbol), target) != target:
                return f"state {self._name(source)} has two successors for {brief(symbol)}"
        return None

    def _table(self, alphabet: Word) -> Ints:
        """With a dead state at the end if a transition is missing."""
        dead, columns = len(self.numbers), {symbol: i for i, symbol in enumerate(alphabet)}
        TRANSITIONS.check(dead * len(alphabet), "The automaton")
        table = np.full((dead + 1, len(alphabet)), dead)
        for source, symbol, target in self.edges:
            table[source, columns[str(symbol)]] = target
        return table if (table[:dead] == dead).any() else table[:dead]

    def _name(self, state: int) -> str:
        return brief(list(self.numbers)[state])


def typed_outputs(texts: Sequence[str]) -> Sequence[Label]:
    """Integers if every text is one, written plainly; otherwise the texts."""
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,99}", text) for text in set(texts)):
        return list(map(int, texts))
    return texts
