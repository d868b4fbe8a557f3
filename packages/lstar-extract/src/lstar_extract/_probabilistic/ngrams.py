"""The baseline: n-gram models that keep their commonest contexts and back off to shorter ones.

A context is a suffix of a prefix, and may begin with a mark for the start of the word. No context
is commoner than a part of itself, so the commonest ones form an automaton, as in Aho-Corasick.
"""

from collections.abc import Iterator

import numpy as np

from .._base.codes import Code, Ints
from .prefix_tree import Machine, PrefixTree

_LONGEST_CONTEXT = 16
_SPARE_CONTEXTS = 3


class Ngrams:
    """The n-gram models of a tree that use up to `most` contexts."""

    def __init__(self, tree: PrefixTree, most: int) -> None:
        self._tree, self._width = tree, tree.rows.shape[1] - 1
        self._start = chr(self._width)
        counts = self._commonest(_SPARE_CONTEXTS * most)
        ranked = sorted(counts, key=lambda context: (-counts[context], len(context)))
        orders = range(1, _LONGEST_CONTEXT + 2)
        self._allowed = {n: [context for context in ranked if len(context) < n] for n in orders}
        self._machines: dict[tuple[int, int], Machine] = {}

    def by_order(self, size: int) -> Iterator[tuple[int, Machine]]:
        """Yield each n that gives another model, and the model with `size` contexts in use.

        A context's distribution is the mean over the prefixes that use it. One that longer
        contexts hide altogether takes none of the places.
        """
        for order, allowed in self._allowed.items():
            kept, machine = size, self._machine(order, size)
            while len(machine) < size and kept < len(allowed):
                kept += size - len(machine)
                machine = self._machine(order, kept)
            if max(map(len, allowed[:kept])) < order - 1:
                return
            yield order, machine

    def _machine(self, order: int, kept: int) -> Machine:
        contexts = self._allowed[order][:kept]
        key = max(map(len, contexts)), len(contexts)
        if key not in self._machines:
            self._machines[key] = self._tree.fitted(self._table(contexts))
        return self._machines[key]

    def _commonest(self, count: int) -> dict[Code, float]:
        tree, base = self._tree, self._width + 1
        found = {"": np.inf}
        names, groups = [""], np.zeros(len(tree), np.intp)
        for length in range(_LONGEST_CONTEXT):
            # A prefix's context is its parent's shorter one, and then its own last symbol.
            keys = np.where(groups[tree.parents] >= 0, groups[tree.parents] * base, -base)
            keys += tree.symbols
            keys[0] = self._width if length == 0 else -1
            counts = np.bincount(keys[keys >= 0], tree.weights[keys >= 0], len(names) * base)
            best = np.argsort(-counts, kind="stable")[: min(count, np.count_nonzero(counts))]
            names = [names[key // base] + chr(key % base) for key in best.tolist()]
            found |= dict(zip(names, counts[best].round(6).tolist(), strict=True))
            numbers = np.full(len(counts) + 1, -1)
            numbers[best] = np.arange(len(best))
            groups = numbers[np.maximum(keys, -1)]
        return found

    def _table(self, contexts: list[Code]) -> Ints:
        ordered = sorted(contexts, key=len)
        number = {context: place for place, context in enumerate(ordered)}
        children: list[list[int]] = [[] for _ in ordered]
        for context in ordered[1:]:
            if context[:-1] in number:
                children[number[context[:-1]]].append(number[context])
        table = np.zeros((len(ordered), self._width + 1), np.intp)
        shorter = np.zeros(len(ordered), np.intp)
        for state in range(len(ordered)):
            table[state] = table[shorter[state]]
            for child in children[state]:
                symbol = ord(ordered[child][-1])
                shorter[child], table[state, symbol] = table[state, symbol], child
        start = table[0, self._width]
        order = np.array([start, *(state for state in range(len(ordered)) if state != start)])
        return np.asarray(np.argsort(order)[table[order, :-1]])
