"""Breadth-first search in O(transitions): wide levels as arrays, narrow ones in a plain loop."""

from dataclasses import dataclass

import numpy as np

from .._types import Ints

_WIDE = 128  # transitions out of the queue, from which NumPy's call overhead pays


@dataclass(frozen=True)
class SearchTree:
    """The reachable states, in shortlex order of their access words."""

    order: Ints
    via: Ints  # [state]: (parent's place in `order`) * symbols + symbol; -1 at the start


def breadth_first(table: Ints, start: int) -> SearchTree:
    size, width = table.shape
    unseen = table.size
    order = np.empty(size, np.int64)
    via = np.full(size, unseen, np.int64)
    order[0], via[start] = start, -1
    # Memory views index as fast as lists and share the arrays' storage.
    queue, reached_by = order.data, via.data
    columns = [column.data for column in table.T[:_WIDE]]
    head, tail, edge, wide = 0, 1, 0, _WIDE // max(width, 1)
    while head < tail:
        if tail - head > wide:
            targets = table.take(order[head:tail], axis=0).ravel()
            fresh = np.flatnonzero(via[targets] == unseen)
            targets, edges = targets[fresh], fresh + head * width
            np.minimum.at(via, targets, edges)
            found = targets[via[targets] == edges]
            order[tail : tail + len(found)] = found
            head, tail, edge = tail, tail + len(found), tail * width
            continue
        state = queue[head]
        for column in columns:
            target = column[state]
            if reached_by[target] == unseen:
                reached_by[target], queue[tail] = edge, target
                tail += 1
            edge += 1
        head += 1
    return SearchTree(order[:tail], via)


def renumber(table: Ints, order: Ints) -> Ints:
    """The table of the states in `order`, which must be closed under transitions."""
    number = np.empty(len(table), np.int64)
    number[order] = np.arange(len(order))
    return number[table.take(order, axis=0)]


def incoming(table: Ints) -> tuple[Ints, Ints]:
    """Edges `source * symbols + symbol` sorted by target, and where each target's run begins."""
    bounds = np.zeros(len(table) + 1, np.int64)
    np.cumsum(np.bincount(table.ravel(), minlength=len(table)), out=bounds[1:])
    return np.argsort(table.ravel()), bounds


def distances_to(table: Ints, goals: Ints) -> Ints:
    """The length of a shortest word from each state to a goal; -1 where there is none."""
    edges, bounds = incoming(table)
    sources, begins = (edges // max(table.shape[1], 1)).data, bounds.data
    distances = np.full(len(table), -1, np.int64)
    distances[goals] = 0
    distance, queue = distances.data, goals.tolist()
    for state in queue:
        for source in sources[begins[state] : begins[state + 1]]:
            if distance[source] < 0:
                distance[source] = distance[state] + 1
                queue.append(source)
    return distances
