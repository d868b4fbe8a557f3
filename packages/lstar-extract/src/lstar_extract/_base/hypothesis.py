"""A learner's automaton: integer arrays, with the words that reach and tell apart its states."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dfa_core import MooreMachine

from .codes import Code, Ints, Packed

_ALWAYS_MINIMIZED = 64


def table_bits(states: int, symbols: int, labels: int) -> float:
    """Return the bits that spell out an automaton, beyond those of a single state."""
    table = states * symbols * math.log2(states) - math.lgamma(states) / math.log(2)
    return table + (states - 1) * math.log2(max(labels, 2))


class Hypothesis:
    """A complete Moore machine that starts in state 0. It is never changed once made.

    `transitions` is [states, symbols]; `outputs` is [states] and holds label ids.
    """

    def __init__(self, transitions: Ints, outputs: Ints) -> None:
        self.transitions = transitions
        self.outputs = outputs
        self.num_states, self.num_symbols = map(int, transitions.shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hypothesis) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> bytes:
        return self.transitions.tobytes() + self.outputs.tobytes()

    def bits(self, num_labels: int) -> float:
        return table_bits(self.num_states, self.num_symbols, num_labels)

    def stored(self) -> "Hypothesis":
        """Return a copy without the suffixes that checks cache, minimised if that is quick."""
        source = self.minimal if self.num_states <= _ALWAYS_MINIMIZED else self
        return Hypothesis(source.transitions, source.outputs)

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
