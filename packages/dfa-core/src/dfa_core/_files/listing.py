"""Automata as files list them: named states and edges, perhaps partial or nondeterministic.

Unless the caller has named the file's kind, a result that is implausible is refused here.
"""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from .._dfa import DFA
from .._errors import AutomatonError, brief
from .._limits import STATES, TRANSITIONS
from .._moore import MooreMachine
from .._nfa import NFA
from .._types import Ints, Label, Word
from .notation import FRACTION, refusal

Kind: TypeAlias = Literal["dfa", "moore", "mealy"]


@dataclass
class Listing:
    """States are numbered in the order in which they are first named; symbols are sorted."""

    line: Callable[[Hashable], int]  # where the file lists a state
    trusted: bool  # the caller or the file itself says what kind of machine this is
    marks_start: bool = True  # or else the start follows from the order of the lines
    numbers: dict[Hashable, int] = field(default_factory=dict)
    edges: list[tuple[int, str | None, int]] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)

    def state(self, name: Hashable) -> int:
        return self.numbers.setdefault(name, len(self.numbers))

    def add_edge(self, source: Hashable, symbol: str | None, target: Hashable) -> None:
        self.edges.append((self.state(source), symbol, self.state(target)))

    def acceptor(self, accepting: list[int]) -> DFA:
        alphabet = self._alphabet()
        self._check_plausible(alphabet, "dfa", set(accepting))
        if self.nondeterminism() is None:
            return DFA(alphabet, self._table(alphabet), accepting, self.starts[0])
        return NFA(alphabet, len(self.numbers), self.edges, accepting, self.starts).determinize()

    def moore(self, labels: Sequence[Label]) -> MooreMachine:
        """`labels` has one output for each state; the dead state's is None."""
        alphabet = self._deterministic_alphabet()
        self._check_plausible(alphabet, "moore", {q for q, y in enumerate(labels) if y != ""})
        table = self._table(alphabet)
        return MooreMachine(alphabet, table, [*labels, None][: len(table)], self.starts[0])

    def mealy(self, outputs: Sequence[Label]) -> MooreMachine:
        """`outputs` has one for each edge. A Moore state is a state with the output just given."""
        speaking = {edge[0] for edge, y in zip(self.edges, outputs, strict=True) if y != ""}
        self._check_plausible(self._deterministic_alphabet(), "mealy", speaking)
        leaving: list[dict[str | None, tuple[int, Label]]] = [{} for _ in self.numbers]
        for (source, symbol, target), output in zip(self.edges, outputs, strict=True):
            if leaving[source].setdefault(symbol, (target, output))[1] != output:
                raise self._nondeterministic(source, f"has two outputs for {brief(symbol)}")
        first: list[tuple[int, Label]] = [(self.starts[0], None)]
        pairs = list(dict.fromkeys(first + [pair for row in leaving for pair in row.values()]))
        TRANSITIONS.check(sum(len(leaving[state]) for state, _ in pairs), "The Moore machine")
        moore = Listing(self.line, True, numbers={p: n for n, p in enumerate(pairs)}, starts=[0])
        for pair in pairs:
            for symbol, following in leaving[pair[0]].items():
                moore.add_edge(pair, symbol, following)
        return moore.moore([output for _, output in pairs])

    def nondeterminism(self) -> tuple[int, str] | None:
        """A state that leaves a choice, and what the choice is."""
        if len(set(self.starts)) > 1:
            return self.starts[-1], "is one of several start states"
        targets: dict[tuple[int, str], int] = {}
        for source, symbol, target in self.edges:
            if symbol is None:
                return source, "has an empty move"
            if targets.setdefault((source, symbol), target) != target:
                return source, f"has two successors for {brief(symbol)}"
        return None

    def _check_plausible(self, alphabet: Word, kind: Kind, speaking: set[int]) -> None:
        """`speaking` are the states that accept or give an output."""
        if self.trusted:
            return
        fractions = [symbol for symbol in alphabet if re.fullmatch(FRACTION, symbol)]
        if fractions and len(fractions) + sum(map(str.isdigit, alphabet)) == len(alphabet):
            state = next(source for source, symbol, _ in self.edges if symbol == fractions[0])
            raise refusal(
                self._place(state)[0],
                f"the symbols are numbers such as {fractions[0]}, so this seems to be a Markov "
                "chain or a weighted graph",
                "Label each transition with a symbol.",
                kind,
            )
        # A learner writes the empty language as one state, which leaves nothing to misread.
        if not speaking and not (kind == "dfa" and self.marks_start and len(self.numbers) == 1):
            raise refusal(
                self._place(self.starts[0])[0],
                "no state accepts and nothing has an output, so this seems to be a graph of "
                "another kind, or one whose marks are not known",
                "Mark the accepting states (shape=doublecircle in DOT), or give the outputs.",
                kind,
            )
        reached = self._reached()
        # A marked start that leads somewhere is believed: a product has few reachable states.
        believed = self.marks_start and len(reached) > 1 and reached & speaking
        if 2 * len(reached) < len(self.numbers) and not believed:
            line, name = self._place(self.starts[0])
            raise refusal(
                line,
                f"the start state {name} reaches only {len(reached)} of {len(self.numbers)} "
                "states, so the file seems to start elsewhere, or to hold several automata",
                "Correct the start state." if self.marks_start else "List the start state first.",
                kind,
            )

    def _reached(self) -> set[int]:
        successors: list[list[int]] = [[] for _ in self.numbers]
        for source, _, target in self.edges:
            successors[source].append(target)
        reached, queue = set(self.starts), list(self.starts)
        for state in queue:
            fresh = set(successors[state]) - reached
            reached |= fresh
            queue += fresh
        return reached

    def _alphabet(self) -> Word:
        STATES.check(len(self.numbers), "The automaton")
        return tuple(sorted({symbol for _, symbol, _ in self.edges if symbol is not None}))

    def _deterministic_alphabet(self) -> Word:
        if cause := self.nondeterminism():
            raise self._nondeterministic(*cause)
        return self._alphabet()

    def _nondeterministic(self, state: int, cause: str) -> AutomatonError:
        line, name = self._place(state)
        return AutomatonError(
            f"Line {line}: state {name} {cause}, so this seems to be a nondeterministic machine "
            "with outputs, which cannot be read. Leave one move for each state and symbol."
        )

    def _table(self, alphabet: Word) -> Ints:
        """With a dead state at the end if a transition is missing."""
        dead, columns = len(self.numbers), {symbol: i for i, symbol in enumerate(alphabet)}
        TRANSITIONS.check(dead * len(alphabet), "The automaton")
        table = np.full((dead + 1, len(alphabet)), dead)
        for source, symbol, target in self.edges:
            table[source, columns[str(symbol)]] = target
        return table if (table[:dead] == dead).any() else table[:dead]

    def _place(self, state: int) -> tuple[int, str]:
        name = list(self.numbers)[state]
        return self.line(name), brief(name)


def typed_outputs(texts: Sequence[str]) -> Sequence[Label]:
    """Integers if every text is one, written plainly; otherwise the texts."""
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,99}", text) for text in set(texts)):
        return list(map(int, texts))
    return texts
