"""Nondeterministic finite automata with empty moves."""

from collections.abc import Iterable
from typing import final

import numpy as np

from ._algorithms.subsets import Network
from ._dfa import DFA
from ._errors import AutomatonError, brief, state_mask, state_number, whole_number
from ._limits import STATES
from ._pictures.diagram import Diagram, Edge
from ._pictures.notebook import Displayed
from ._types import Word, WordLike
from ._words import check_alphabet, encode


@final
class NFA(Displayed):
    """An immutable nondeterministic automaton. For the algebra, `determinize` it.

    Args:
        alphabet: Distinct non-empty strings.
        num_states: The states are 0 to `num_states - 1`.
        edges: Triples (source, symbol, target); the symbol None is an empty move.
        accepting: The accepting states.
        starts: The start states.

    Raises:
        AutomatonError: A state is out of range, or a symbol is not in the alphabet.
    """

    def __init__(
        self,
        alphabet: Iterable[str],
        num_states: int,
        edges: Iterable[Edge],
        accepting: Iterable[int],
        starts: Iterable[int] = (0,),
    ) -> None:
        self._alphabet = check_alphabet(alphabet)
        self._columns = {symbol: column for column, symbol in enumerate(self._alphabet)}
        STATES.check(whole_number(num_states, "num_states", 1), "The NFA")
        self._network = Network(len(self._alphabet))
        self._network.add_states(num_states)
        self._edges = tuple(map(self._add_edge, edges))
        self._accepting, self._starts = (
            tuple(np.flatnonzero(state_mask(states, name, num_states)).tolist())
            for states, name in ((accepting, "accepting"), (starts, "starts"))
        )

    @property
    def alphabet(self) -> Word:
        """The symbols."""
        return self._alphabet

    @property
    def num_states(self) -> int:
        """The number of states."""
        return len(self._network.moves)

    @property
    def edges(self) -> tuple[Edge, ...]:
        """The triples (source, symbol or None, target)."""
        return self._edges

    @property
    def accepting(self) -> tuple[int, ...]:
        """The accepting states, in rising order."""
        return self._accepting

    @property
    def starts(self) -> tuple[int, ...]:
        """The start states, in rising order."""
        return self._starts

    def accepts(self, word: WordLike) -> bool:
        """Whether some path accepts the word, with no DFA built. Raises on a foreign symbol."""
        return not self._frontiers(word)[-1].isdisjoint(self._accepting)

    def determinize(self) -> DFA:
        """The subset automaton, not minimised. Raises once it passes the limits on blow-up."""
        return DFA(self._alphabet, *self._network.determinize(self._starts, self._accepting))

    def __repr__(self) -> str:
        return f"<NFA: {self.num_states} states, {len(self._alphabet)} symbols>"

    def _add_edge(self, edge: Edge) -> Edge:
        try:
            source, symbol, target = edge
        except (TypeError, ValueError):
            raise AutomatonError(
                f"An edge is (source, symbol, target), not {brief(edge)}."
            ) from None
        source = state_number(source, "An edge's source", self.num_states)
        target = state_number(target, "An edge's target", self.num_states)
        if symbol is None:
            self._network.empty_moves[source].append(target)
        elif isinstance(symbol, str) and symbol in self._columns:
            self._network.moves[source].append(((self._columns[symbol],), target))
        else:
            raise AutomatonError(
                f"The edge {brief(edge)} has a symbol outside the alphabet. An empty move has None."
            )
        return source, symbol, target

    def _frontiers(self, word: WordLike) -> list[set[int]]:
        """The states that each prefix of the word can reach."""
        network = self._network
        frontiers = [network.closure(self._starts)]
        for symbol in encode(word, self._columns):
            moves = (move for state in frontiers[-1] for move in network.moves[state])
            frontiers.append(network.closure(head for label, head in moves if symbol in label))
        return frontiers

    def _diagram(self, hide_dead: bool) -> Diagram:
        diagram = Diagram(range(self.num_states), self._edges, self._starts, self._accepting)
        return diagram.without(self._dead_states()) if hide_dead else diagram

    def _dead_states(self) -> set[int]:
        mirror = Network(0)
        mirror.add_states(self.num_states)
        for source, _, target in self._edges:
            mirror.empty_moves[target].append(source)
        return set(range(self.num_states)) - mirror.closure(self._accepting)

    def _edges_taken(self, word: WordLike) -> set[Edge]:
        frontiers = self._frontiers(word)
        steps = {(state, None) for frontier in frontiers for state in frontier} | {
            (state, symbol)
            for symbol, states in zip(word, frontiers, strict=False)
            for state in states
        }
        return {edge for edge in self._edges if edge[:2] in steps}
