"""Kearns and Vazirani's learner, sifting all waiting transitions down the tree together.

Each inner node holds a suffix and branches on the model's answer; each leaf is a state. A
transition costs one query for each level, and a round of splits one model call for each level.
"""

from collections.abc import Sequence

import numpy as np

from ..._base.codes import Code
from ..._base.hypothesis import Hypothesis
from ..._teacher.oracle import UNKNOWN, Oracle
from .rivest_schapire import Split


class _Node:
    """A leaf while `children` is empty. `output` is the answer at the root, on the way here."""

    __slots__ = ("children", "incoming", "output", "state", "suffix", "traffic")

    def __init__(self, state: int, output: int) -> None:
        self.state = state
        self.output = output
        self.traffic = 1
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
        self._waiting: list[tuple[int, _Node]] = []

    def hypothesis(self) -> Hypothesis:
        """Sift the transitions of new states and into split leaves, and return the automaton."""
        while waiting := self._waiting + self._new_transitions():
            self._waiting = self._descend(waiting)
        return Hypothesis(
            np.array(self._targets, dtype=np.intp).reshape(len(self.access), -1),
            np.array([leaf.output for leaf in self._leaves], dtype=np.intp),
        )

    def refine(self, splits: Sequence[Split]) -> None:
        """Split each leaf that a refuted transition leads to, on its shortest suffix."""
        suffixes: dict[int, Code] = {}
        refuted = set()
        for state, symbol, suffix in sorted(splits, key=lambda split: len(split.suffix)):
            refuted.add(transition := state * len(self._letters) + symbol)
            suffixes.setdefault(self._targets[transition], suffix)
        answers = self._oracle.ask([self.access[q] + suffix for q, suffix in suffixes.items()])
        for (state, suffix), answer in zip(suffixes.items(), answers.tolist(), strict=True):
            node = self._leaves[state]
            node.suffix = suffix
            node.children[answer] = self._leaves[state] = _Node(state, node.output)
            self._waiting += [(transition, node) for transition in node.incoming]
            node.incoming = []
        # The first word to reach a new leaf becomes its access word. A refuted one is more like the
        # words that matter than the shortest is, and so makes a state that gets more of them right.
        self._waiting.sort(key=lambda item: (item[0] not in refuted, len(self._words[item[0]])))

    def _new_transitions(self) -> list[tuple[int, _Node]]:
        first = len(self._words)
        for word in self.access[first // len(self._letters) :]:
            self._words += [word + letter for letter in self._letters]
        self._targets += [0] * (len(self._words) - first)
        return [(transition, self._root) for transition in range(first, len(self._words))]

    def _descend(self, waiting: list[tuple[int, _Node]]) -> list[tuple[int, _Node]]:
        """Move each transition down for one call's worth; return those not yet at a leaf."""
        words, known = self._words, self._oracle.answers
        # Asking ahead pays where the chance of needing the answer outweighs a word's share of the
        # cost of a call.
        least = len(waiting) / (len(waiting) + self._oracle.call_cost)
        suffixes = {node: _likely_suffixes(node, least) for node in {node for _, node in waiting}}
        self._oracle.ask([words[t] + suffix for t, node in waiting for suffix in suffixes[node]])
        unfinished = []
        for transition, node in waiting:
            word = words[transition]
            answer: int | None = known.get(word + node.suffix, UNKNOWN)
            while answer is not None:
                node = node.children.get(answer) or self._branch(node, answer, word)
                node.traffic += 1
                answer = known.get(word + node.suffix) if node.children else None
            if node.children:
                unfinished.append((transition, node))
            else:
                node.incoming.append(transition)
                self._targets[transition] = node.state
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


def _likely_suffixes(start: _Node, least: float) -> list[Code]:
    """Return the suffixes of `start` and of nodes that it leads to with a chance over `least`."""
    found = [(start, 1.0)]
    for node, chance in found:
        total = sum(child.traffic for child in node.children.values())
        for child in node.children.values():
            if child.children and (onward := chance * child.traffic / total) > least:
                found.append((child, onward))
    return [node.suffix for node, _ in found]
