"""Moore machines: automata with any label on each state."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import final

import numpy as np
from numpy.typing import ArrayLike

from ._errors import AutomatonError, brief
from ._labels import check_label, label_array
from ._machine import Machine
from ._pictures.diagram import Diagram
from ._types import Ints, Label, Word


@final
class MooreMachine(Machine):
    """An immutable, complete automaton whose output on a word is the label of the state reached.

    Args:
        alphabet: Distinct non-empty strings.
        transitions: Integers [state, symbol], each the number of a state.
        labels: For each state a str, int, bool or None, or a tuple or frozenset of labels. They
            are compared with `==`.
        start: The start state.

    Raises:
        AutomatonError: The table is ragged or incomplete, or the labels do not fit it.
    """

    def __init__(
        self,
        alphabet: Iterable[str],
        transitions: ArrayLike,
        labels: Iterable[Label],
        start: int = 0,
    ) -> None:
        super().__init__(alphabet, transitions, start)
        self._labels = _check_labels(labels, self.num_states)
        self._values = tuple(dict.fromkeys(self._labels))
        numbers = {value: code for code, value in enumerate(self._values)}
        self._codes = np.fromiter(map(numbers.__getitem__, self._labels), np.int64)

    @property
    def labels(self) -> tuple[Label, ...]:
        """Each state's output."""
        return self._labels

    def _rebuild(self, alphabet: Word, table: Ints, origins: Ints, start: int) -> MooreMachine:
        labels = label_array((*self._labels, None))[origins]
        return MooreMachine(alphabet, table, labels, start)

    def _diagram(self, hide_dead: bool) -> Diagram:
        diagram = Diagram(range(self.num_states), self._edges(), [self._start], (), self._labels)
        return self._hide_dead(diagram, None) if hide_dead else diagram

    def _arguments(self) -> tuple[Hashable, ...]:
        return self._labels, self._start


def _check_labels(labels: Iterable[Label], num_states: int) -> tuple[Label, ...]:
    if isinstance(labels, Mapping | set | frozenset) or not isinstance(labels, Iterable):
        raise AutomatonError(f"labels must list one label per state, not be {brief(labels)}.")
    values = tuple(labels.tolist() if isinstance(labels, np.ndarray) else labels)
    if not set(map(type, values)) <= {str, int, bool, type(None)}:
        values = tuple(check_label(v, f"labels[{state}]") for state, v in enumerate(values))
    if len(values) != num_states:
        raise AutomatonError(
            f"There are {len(values)} labels for {num_states} states. Give one each."
        )
    return values
