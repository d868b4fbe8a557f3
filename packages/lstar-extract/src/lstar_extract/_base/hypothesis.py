"""A learner's automaton: integer arrays, with the words that reach and tell apart its states."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dfa_core import MooreMachine

from .codes import Code, Ints, Packed


class Hypothesis:
    """A complete Moore machine that starts in state 0. It is never changed once made.

    `transitions` is [states, symbols]; `outputs` is [states] and holds label ids.
    """

    def __init__(self, transitions: Ints, outputs: Ints) -> None:
        self.transitions = transitions
        self.outputs = outputs
        self.num_states, self.num_symbols = map(int, transitions.shape)

    def states(self, words: Sequence[Code] | Packed) -> Ints:
        """Return the state in which each word ends."""
        return (words if isinstance(words, Packed) else Packed(words)).run(self.transitions)

    def labels(self, words: Sequence[Code] | Packed) -> Ints:
        """Return each word's label id."""
        return self.outputs[self.states(words)]

    @cached_property
    def access(self) -> list[Code]:
        """The first word in shortlex order for each reachable state."""
        return ["".join(word) for word in self._machine.access_words().values()]

    @cached_property
    def depth(self) -> int:
        """The length of the longest access word."""
        seen, level, depth = np.zeros(self.num_states, bool), np.zeros(1, np.intp), -1
        while len(level):
            seen[level] = True
            level = np.unique(self.transitions[level])
            level, depth = level[~seen[level]], depth + 1
        return depth

    @cached_property
    def separating_suffixes(self) -> list[Code]:
        """Suffixes, the empty one first, that tell every two inequivalent states apart."""
        return ["".join(word) for word in self._machine.separating_suffixes()]

    def separating_suffix(self, first: int, second: int) -> Code | None:
        """Return a shortest suffix on which two states' outputs differ, or None if none does."""
        suffix = self._machine.separating_suffix(first, second)
        return None if suffix is None else "".join(suffix)

    @cached_property
    def minimal(self) -> "Hypothesis":
        """The equivalent machine with the fewest states, numbered breadth first."""
        machine = self._machine.minimize()
        return Hypothesis(machine.transitions.astype(np.intp), np.array(machine.labels, np.intp))

    @cached_property
    def _machine(self) -> MooreMachine:
        letters = map(chr, range(self.num_symbols))
        return MooreMachine(letters, self.transitions, self.outputs.tolist())
