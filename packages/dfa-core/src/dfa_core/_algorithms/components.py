"""Strongly connected components by Tarjan's algorithm, in O(transitions) with no recursion."""

import numpy as np

from .._types import Ints, Mask


def absorbing_mask(tables: Ints) -> Mask:
    """The states that no symbol leaves: [..., state, symbol] -> [..., state]."""
    return np.asarray((tables == np.arange(tables.shape[-2])[:, None]).all(axis=-1))


def strong_components(table: Ints) -> Ints:
    """Each state's component number. Transitions never lead to a higher number."""
    size, width = table.shape
    successor = table.ravel().data
    component, entered, low, tried = [-1] * size, [-1] * size, [0] * size, [0] * size
    unfinished: list[int] = []
    clock = count = 0
    for root in range(size):
        path = [root] if entered[root] < 0 else []
        while path:
            state = path[-1]
            if entered[state] < 0:
                entered[state] = low[state] = clock
                clock += 1
                unfinished.append(state)
            if tried[state] < width:
                target = successor[state * width + tried[state]]
                if entered[target] < 0:
                    path.append(target)
                    continue
                if component[target] < 0:
                    low[state] = min(low[state], low[target])
                tried[state] += 1
                continue
            path.pop()
            if low[state] == entered[state]:
                while component[state] < 0:
                    component[unfinished.pop()] = count
                count += 1
    return np.array(component, np.int64)
