"""What a picture shows of an automaton, whatever its type."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from .._types import Label, WordLike

Edge: TypeAlias = tuple[int, str | None, int]
Chance: TypeAlias = Callable[[int, str | None], float]  # of a symbol in a state; None is the end


@dataclass(frozen=True)
class Diagram:
    states: Sequence[int]
    edges: Iterable[Edge]  # may be lazy, so that a huge automaton is refused before they are listed
    starts: Collection[int] = ()
    accepting: Collection[int] = ()
    labels: Sequence[Label] | None = None
    chance: Chance | None = None
    spelt: bool = False  # whether the edges' symbols and the labels are lines of finished text

    def without(self, dead: Collection[int]) -> Diagram:
        """Start states stay, so that a picture is never blank."""
        states = [state for state in self.states if state not in dead or state in self.starts]
        edges = (edge for edge in self.edges if edge[0] not in dead and edge[2] not in dead)
        return replace(self, states=states, edges=edges)


class Drawable(ABC):
    @abstractmethod
    def _diagram(self, hide_dead: bool) -> Diagram: ...

    @abstractmethod
    def _edges_taken(self, word: WordLike) -> set[Edge]: ...
