"""The bare automaton of the in-context learning paper: visible states, no start, no outputs."""

from typing import final

from ._pictures.diagram import Diagram, Edge
from ._table import Table
from ._types import WordLike


@final
class TransitionSystem(Table):
    """An immutable transition table.

    Args:
        alphabet: The actions, as distinct non-empty strings.
        transitions: Integers [state, action], each the number of a state.

    Raises:
        AutomatonError: The table is ragged, incomplete or names a state that is not there.
    """

    def path(self, word: WordLike, start: int) -> list[int]:
        """The `len(word) + 1` states that the actions visit from `start`."""
        return self._path(word, start)

    def _diagram(self, hide_dead: bool) -> Diagram:
        return Diagram(range(self.num_states), self._edges())

    def _edges_taken(self, word: WordLike) -> set[Edge]:
        return self._edges_from(0, word)
