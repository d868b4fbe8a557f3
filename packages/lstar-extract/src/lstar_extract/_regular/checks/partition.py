"""A partition of a continuous state space, refined one cell at a time (Weiss et al., 2018).

It is a decision tree. Finding the cells of n states takes one array operation per node reached.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

States = NDArray[np.floating]
Rule = Callable[[States], NDArray[np.int64]]

_PENALTY = 10_000


@dataclass
class _Split:
    rule: Rule
    children: dict[int, int] = field(default_factory=dict)


class Partition:
    """Starts as the one cell 0. The first split cuts `dimensions` axes, later ones use an SVM."""

    def __init__(self, dimensions: int) -> None:
        self._dimensions = dimensions
        self._splits: dict[int, _Split] = {}
        self._nodes = 1

    @property
    def splits(self) -> int:
        return len(self._splits)

    def cells(self, states: States) -> NDArray[np.int64]:
        """The cell of each state, [n, D] to [n]."""
        cells = np.zeros(len(states), np.int64)
        pending = [(0, np.arange(len(states)))]
        while pending:
            node, rows = pending.pop()
            split = self._splits.get(node)
            if split is None:
                cells[rows] = node
                continue
            sides = split.rule(states[rows])
            for side in np.unique(sides).tolist():
                if side not in split.children:
                    split.children[side] = self._nodes
                    self._nodes += 1
                pending.append((split.children[side], rows[sides == side]))
        return cells

    def split(self, cell: int, newcomer: States, residents: States) -> None:
        """Part `newcomer` [D] from `residents` [n, D], and always from the first of them.

        Changes nothing if the two are the same state but for rounding.
        """
        if np.allclose(newcomer, residents[0], rtol=1e-5, atol=1e-6):
            return
        if self._splits:
            rule = _support_vector_rule(newcomer, residents)
        else:
            rule = _axis_rule(newcomer, residents.mean(axis=0), self._dimensions)
        sides = rule(np.stack([newcomer, residents[0]]))
        if sides[0] == sides[1]:  # a soft margin may give the newcomer up, and the walk would loop
            rule = _axis_rule(newcomer, residents[0], 1)
        self._splits[cell] = _Split(rule)


def _axis_rule(one: States, other: States, count: int) -> Rule:
    """Cut halfway between two states on the `count` axes where they are furthest apart."""
    axes = np.argsort(-np.abs(one - other), kind="stable")[:count]
    middle = (one[axes] + other[axes]) / 2
    bits = 1 << np.arange(len(axes))
    return lambda states: (states[:, axes] > middle) @ bits


def _support_vector_rule(newcomer: States, residents: States) -> Rule:
    from sklearn.svm import SVC

    gamma = 1 / len(newcomer)
    points = np.vstack([newcomer, residents])
    # Without a random_state, fitting draws from numpy's global generator.
    svm = SVC(C=_PENALTY, gamma=gamma, random_state=0).fit(points, np.arange(len(points)) == 0)
    vectors, weights, offset = svm.support_vectors_, svm.dual_coef_[0], svm.intercept_[0]
    norms = np.square(vectors).sum(axis=1)

    def rule(states: States) -> NDArray[np.int64]:
        # svm.predict gives the same, but checks its input for longer than this takes.
        wide = states.astype(np.float64)
        distances = np.square(wide).sum(axis=1)[:, None] - 2 * wide @ vectors.T + norms
        return np.asarray(np.exp(-gamma * distances) @ weights + offset > 0, np.int64)

    return rule
