"""Kearns and Vazirani's learner, sifting all waiting transitions down the tree together.

Each inner node holds a suffix and branches on the model's answer; each leaf is a state. A
transition costs one query for each level, and a round of splits one model call for each level.
"""

from collections.abc import Sequence

import numpy as np

from .._codes import Code
from .._hypothesis import Hypothesis
from .._queries import UNKNOWN, Oracle
from .rivest_schapire import Split, still_open


class _Node:
    """A leaf while `children` is empty. `output` is the answer at the root, on the way here."""

    __slots__ = ("children", "incoming", "output", "state", "suffix")

    def __init__(self, state: int, output: int) -> None:
        self.state = state
        self.output = output
        self.incoming: list[int] = []
        self.suffix: Code = ""
        self.children: dict[int, _Node] = {}


class DiscriminationTree:
    """Transition t leaves state t // k on symbol t % k, for an alphabet of k symbols."""

    def __init__(self, oracle: Oracle) -> None:
        self._oracle = oracle
        self._letters = oracle.codec.letters
        self.access: list[Code] = [""]
        output = int(oracle.ask([""])[0])
        self._leaves = [_Node(0, output)]
        self._root = _Node(0, output)
        self._root.children[output] = self._leaves[0]
        self._words: list[Code] = []
        self._targets: list[int] = []

    def hypothesis(self) -> Hypothesis:
        """Sift the transitions of every new state, and return the automaton."""
        waiting: list[tuple[int, _Node]] = []
        while waiting := waiting + self._new_transitions():
            waiting = self._descend(waiting)
        return Hypothesis(
            np.array(self._targets, dtype=np.intp).reshape(len(self.access), -1),
            np.array([leaf.output for leaf in self._leaves], dtype=np.intp),
        )

    def refine(self, splits: Sequence[Split]) -> None:
        """Split leaves until none of `splits` refutes a transition."""
        splits = sorted(splits, key=lambda split: len(split.suffix))
        while splits := still_open(self._oracle, splits, self.access, self._targets_of(splits)):
            suffixes: dict[int, Code] = {}
            for split, target in zip(splits, self._targets_of(splits), strict=True):
                suffixes.setdefault(target, split.suffix)
            answers = self._oracle.ask([self.access[q] + suffix for q, suffix in suffixes.items()])
            waiting = []
            for (state, suffix), answer in zip(suffixes.items(), answers.tolist(), strict=True):
                node = self._leaves[state]
                node.suffix = suffix
                node.children[answer] = self._leaves[state] = _Node(state, node.output)
                waiting += [(transition, node) for transition in node.incoming]
                node.incoming = []
            # The first word to reach a new leaf becomes its access word, so send the shortest.
            waiting.sort(key=lambda item: len(self._words[item[0]]))
            self._descend(waiting)

    def _targets_of(self, splits: Sequence[Split]) -> list[int]:
        return [self._targets[split.state * len(self._letters) + split.symbol] for split in splits]

    def _new_transitions(self) -> list[tuple[int, _Node]]:
        first = len(self._words)
        for word in self.access[first // len(self._letters) :]:
            self._words += [word + letter for letter in self._letters]
        self._targets += [0] * (len(self._words) - first)
        return [(transition, self._root) for transition in range(first, len(self._words))]

    def _descend(self, waiting: list[tuple[int, _Node]]) -> list[tuple[int, _Node]]:
        """Move each transition one level down, and return those that are not yet at a leaf."""
        words, targets = self._words, self._targets
        answers = self._oracle.ask([words[t] + node.suffix for t, node in waiting]).tolist()
        unfinished = []
        for (transition, node), answer in zip(waiting, answers, strict=True):
            child = node.children.get(answer) or self._branch(node, answer, words[transition])
            if child.children:
                unfinished.append((transition, child))
            else:
                child.incoming.append(transition)
                targets[transition] = child.state
        return unfinished

    def _branch(self, node: _Node, answer: int, word: Code) -> _Node:
        if answer == UNKNOWN:
            # Nothing shows that the word differs from the state which this node once was.
            return next(iter(node.children.values()))
        leaf = _Node(len(self.access), answer if node is self._root else node.output)
        node.children[answer] = leaf
        self._leaves.append(leaf)
        self.access.append(word)
        return leaf
