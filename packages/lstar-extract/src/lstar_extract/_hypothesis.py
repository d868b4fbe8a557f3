"""A learner's automaton: integer arrays, with the words that reach and tell apart its states."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ._codes import Code, Ints, Packed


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
    def access(self) -> dict[int, Code]:
        """The first word in shortlex order for each reachable state, in that order."""
        rows = self.transitions.tolist()
        words, queue = {0: ""}, [0]
        for state in queue:
            for symbol, successor in enumerate(rows[state]):
                if successor not in words:
                    words[successor] = words[state] + chr(symbol)
                    queue.append(successor)
        return words

    @cached_property
    def blocks(self) -> list[Ints]:
        """Moore's refinement: states share `blocks[d]` if no suffix of d symbols or fewer differs.

        Kept level by level because the levels spell out the separating suffixes.
        """
        levels = [np.unique(self.outputs, return_inverse=True)[1]]
        while True:
            rows = np.column_stack([levels[-1], levels[-1][self.transitions]])
            keys = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
            finer = np.unique(keys, return_inverse=True)[1]
            if finer.max() == levels[-1].max():
                return levels
            levels.append(finer)

    def separating_suffix(self, first: int, second: int) -> Code | None:
        """Return a shortest suffix on which two states' outputs differ, or None if none does."""
        blocks = self.blocks
        depth = next((d for d, block in enumerate(blocks) if block[first] != block[second]), None)
        if depth is None:
            return None
        suffix = ""
        for block in reversed(blocks[:depth]):
            left, right = self.transitions[first], self.transitions[second]
            symbol = int((block[left] != block[right]).argmax())
            first, second = left[symbol], right[symbol]
            suffix += chr(symbol)
        return suffix

    def minimized(self) -> "Hypothesis":
        """Return the minimal equivalent machine, its states in breadth-first order."""
        block = self.blocks[-1]
        reachable = np.fromiter(self.access, np.intp)
        kept = reachable[np.sort(np.unique(block[reachable], return_index=True)[1])]
        number = np.zeros(self.num_states, dtype=np.intp)
        number[block[kept]] = np.arange(len(kept))
        return Hypothesis(number[block[self.transitions[kept]]], self.outputs[kept])
