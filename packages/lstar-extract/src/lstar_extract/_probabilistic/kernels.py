"""Compiled passes over a prefix tree in preorder. Importing this loads numba, which is slow.

Shapes: N prefixes, S states, K symbols.
"""

import numpy as np

from .._base.codes import Ints
from .._base.compiling import compiled
from .._base.protocols import Floats, Rows


@compiled
def walk(table: Ints, parents: Ints, symbols: Ints) -> Ints:
    states = np.zeros(len(parents), np.intp)
    for node in range(1, len(parents)):
        states[node] = table[states[parents[node]], symbols[node]]
    return states


@compiled
def distances(rows: Rows, outputs: Rows, states: Ints) -> Rows:
    found = np.zeros(len(rows))
    for node in range(len(rows)):
        total, state = 0.0, states[node]
        for column in range(rows.shape[1]):
            total += abs(rows[node, column] - outputs[state, column])
        found[node] = total / 2
    return found


@compiled
def sums(rows: Rows, weights: Rows, groups: Ints, count: int) -> Rows:
    found = np.zeros((count, rows.shape[1]))
    for node in range(len(rows)):
        weight, group = weights[node], groups[node]
        for column in range(rows.shape[1]):
            found[group, column] += weight * rows[node, column]
    return found


@compiled
def edge_costs(
    rows: Rows,
    weights: Rows,
    depths: Ints,
    symbols: Ints,
    edges: Ints,
    outputs: Floats,
    successors: Ints,
    discount: np.float32,
) -> Floats:
    """Return [S K + 1, S]: what the prefixes that take an edge, and those below, cost in a state.

    `outputs` is [K + 1, S], `successors` is [K, S], and `edges` names the edge into each prefix.
    Children come before their parents, so one row of pending costs for each depth is enough: it
    takes O(N S K) time, and memory does not grow with N.
    """
    size = outputs.shape[1]
    costs = np.zeros((successors.size + 1, size), np.float32)
    pending = np.zeros((depths.max() + 2, size), np.float32)
    here = np.zeros(size, np.float32)
    for node in range(len(rows) - 1, -1, -1):
        for state in range(size):
            here[state] = 0
        for column in range(rows.shape[1]):
            chance = np.float32(rows[node, column])
            for state in range(size):
                here[state] += abs(chance - outputs[column, state])
        weight, depth, edge = np.float32(weights[node] / 2), depths[node], edges[node]
        for state in range(size):
            here[state] = weight * here[state] + pending[depth + 1, state]
        for state in range(size):
            pending[depth + 1, state] = 0
        for state in range(size):
            costs[edge, state] += here[state]
        symbol = symbols[node]
        for state in range(size):
            pending[depth, state] += discount * here[np.uintp(successors[symbol, state])]
    return costs
