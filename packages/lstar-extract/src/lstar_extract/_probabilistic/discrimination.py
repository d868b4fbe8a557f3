"""Kearns and Vazirani's learner on distributions, which are equal within a tolerance.

It finds the states that have the same next-symbol distribution and differ only later. All waiting
transitions are sifted together, so a level of the tree is one batch of queries.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from .._base.codes import Code, Ints
from .._base.protocols import Rows
from .._teacher.distributions import PrefixOracle
from .prefix_tree import Machine, PrefixTree, distance

_COUNTEREXAMPLES_AT_ONCE = 32
_LONGEST_SUFFIX = 128

_Edge = tuple[int, int]


class TooManyStates(Exception):
    """The model is no small automaton at this tolerance."""


@dataclass(eq=False)
class _Node:
    """A leaf holds a state. An inner node has a child for each answer to its suffix."""

    state: int = -1
    suffix: Code = ""
    answers: list[Rows] = field(default_factory=list)
    children: list["_Node"] = field(default_factory=list)


class Learner:
    """Learns the transitions that are likelier than `floor`. Its methods raise `BudgetSpent`.

    The oracle has started, so it knows the empty prefix.
    """

    def __init__(self, oracle: PrefixOracle, tolerance: float, floor: float, most: int) -> None:
        self._oracle, self._tolerance, self._floor, self._most = oracle, tolerance, floor, most
        self.access: list[Code] = []
        self._rows: list[Rows] = []
        self._leaves: list[_Node] = []
        self._targets: dict[_Edge, int] = {}
        self._root = _Node()
        self._waiting: dict[_Node, list[_Edge]] = defaultdict(list)
        self._add_state(self._root, "", oracle.rows[0].copy())

    def machine(self) -> Machine:
        """Return the hypothesis so far. A transition that is not known leads to the start."""
        return Machine(np.maximum(self._table()[:-1], 0), np.array(self._rows))

    def transitions(self) -> list[Code]:
        """Return a word that ends with each known transition."""
        return list(map(self._word, self._targets))

    def close(self) -> None:
        """Sift until every transition has a target."""
        while self._waiting:
            waiting, self._waiting = self._waiting, defaultdict(list)
            words = [self._word(e) + node.suffix for node, edges in waiting.items() for e in edges]
            answers = iter(self._oracle.ask(words))
            for node, edges in waiting.items():
                for edge in edges:
                    self._descend(node, edge, next(answers))
            self._oracle.budget.report(states=len(self.access))

    def refine(self, tree: PrefixTree) -> bool:
        """Split states on the tree's counterexamples, and return whether there were any of use."""
        table = self._table()
        states = tree.states(table % len(table))
        known = states < len(self.access)
        rows = np.array(self._rows)[np.where(known, states, 0)]
        wrong = np.flatnonzero(known & (distance(tree.rows, rows) > 2 * self._tolerance))
        if not len(wrong):
            return False
        wrong = wrong[np.lexsort((tree.depths[wrong], -tree.weights[wrong]))]
        words = [self._oracle.codes[node] for node in tree.nodes[wrong[:_COUNTEREXAMPLES_AT_ONCE]]]
        before = len(self.access)
        for edge, suffix in self._breakpoints(words, table):
            self._split(edge, suffix)
        return len(self.access) > before

    def _breakpoints(self, words: list[Code], table: Ints) -> list[tuple[_Edge, Code]]:
        """Find in each word the last transition whose target is wrong about the rest of it.

        Searching from the end gives the shortest suffix, and every later sifting pays for it.
        """
        paths = {word: _path(table, word) for word in words}
        found = []
        for length in range(1, _LONGEST_SUFFIX + 1):
            paths = {word: path for word, path in paths.items() if len(word) >= length}
            asked = [self.access[path[-length - 1]] + w[-length:] for w, path in paths.items()]
            for (word, path), row in zip(list(paths.items()), self._oracle.ask(asked), strict=True):
                if distance(row, self._rows[path[-1]]) > 2 * self._tolerance:
                    edge = path[-length - 1], ord(word[-length])
                    found.append((edge, word[len(word) - length + 1 :]))
                    del paths[word]
            if found or not paths:
                break
        return found

    def _split(self, edge: _Edge, suffix: Code) -> None:
        if (state := self._targets.get(edge)) is None:  # an earlier split has set it sifting again
            return
        old, new = self._oracle.ask([self.access[state] + suffix, self._word(edge) + suffix])
        if not distance(old, new) > self._tolerance:
            return
        node = self._leaves[state]
        self._leaves[state] = _Node(state)
        node.state, node.suffix = -1, suffix
        node.answers, node.children = [old], [self._leaves[state]]
        for other in [e for e, target in self._targets.items() if target == state]:
            del self._targets[other]
            if other != edge:
                self._waiting[node].append(other)
        self._descend(node, edge, new)

    def _descend(self, node: _Node, edge: _Edge, answer: Rows) -> None:
        # A word too long to ask has NaNs, differs from nothing, and goes to the first child.
        gaps = distance(np.array(node.answers), answer)
        if gaps.min() > self._tolerance:
            self._targets[edge] = self._add_state(node, self._word(edge), answer)
        elif (child := node.children[int(gaps.argmin())]).state < 0:
            self._waiting[child].append(edge)
        else:
            self._targets[edge] = child.state

    def _add_state(self, parent: _Node, access: Code, answer: Rows) -> int:
        state, longest = len(self.access), self._oracle.longest
        if state == self._most:
            raise TooManyStates
        row = self._oracle.rows[self._oracle.nodes[access]].copy()
        self.access.append(access)
        self._rows.append(row)
        self._leaves.append(_Node(state))
        parent.answers.append(answer)
        parent.children.append(self._leaves[state])
        if longest is None or len(access) < longest:
            symbols = np.flatnonzero(row[:-1] > self._floor).tolist()
            self._waiting[self._root] += [(state, symbol) for symbol in symbols]
        return state

    def _word(self, edge: _Edge) -> Code:
        return self.access[edge[0]] + chr(edge[1])

    def _table(self) -> Ints:
        """The transitions, with -1 for the unknown ones, and a last row of those."""
        table = np.full((len(self.access) + 1, len(self._oracle.codec.letters)), -1, np.intp)
        for edge, target in self._targets.items():
            table[edge] = target
        return table


def _path(table: Ints, word: Code) -> list[int]:
    states = [0]
    for letter in word:
        states.append(int(table[states[-1], ord(letter)]))
    return states
