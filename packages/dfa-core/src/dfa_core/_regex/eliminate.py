"""From a minimal DFA to a regex by state elimination, cheapest state first (Delgado and Morais).

The regex can be exponentially longer than the DFA, so its length is limited.
"""

import heapq
from collections import defaultdict
from contextlib import suppress
from functools import cache
from math import inf

from .._algorithms.closures import Acceptor, reversal
from .._errors import AutomatonError
from .._limits import REGEX_LENGTH
from .._types import Word
from .._words import sorted_columns
from .build import NOTHING
from .terms import Term, Writer, concatenate, length

_SOURCE, _SINK = -1, -2
_MIRROR_STATES = 1_000  # a mirror image larger than this would not give a usable regex either


def acceptor_regex(minimal: Acceptor, alphabet: Word) -> str:
    if not minimal.accepting.any():
        return NOTHING
    columns, size = sorted_columns(alphabet), len(minimal.table)
    forward = minimal._replace(table=minimal.table[:, columns])
    symbols = tuple(sorted(alphabet))
    # A language such as `.*a.{9}` has a small DFA, and so a short regex, only when read backwards.
    with suppress(AutomatonError):
        mirror = reversal(forward, min(size + 1, _MIRROR_STATES))
        text = _regex(mirror, symbols, backwards=True)
        if 2 * len(mirror.table) > size:
            with suppress(AutomatonError):
                return min(_regex(forward, symbols, backwards=False), text, key=len)
        return text
    return _regex(forward, symbols, backwards=False)


def _regex(acceptor: Acceptor, alphabet: Word, *, backwards: bool) -> str:
    writer, live = Writer(alphabet), acceptor.live().tolist()
    term_of = cache(writer.symbols)
    edges: list[tuple[int, int, Term]] = [(_SOURCE, acceptor.start, ())]
    edges += [(state, _SINK, ()) for state in acceptor.finals()]
    for state, row in enumerate(acceptor.table.tolist()):
        groups = defaultdict(list)
        for symbol, target in zip(alphabet, row, strict=True):
            if live[target]:
                groups[target].append(symbol)
        edges += [(state, target, term_of(tuple(group))) for target, group in groups.items()]
    graph = _Graph(writer)
    for tail, head, term in edges:
        graph.link(head if backwards else tail, tail if backwards else head, term)
    graph.eliminate_all([state for state, alive in enumerate(live) if alive])
    term = graph.after[_SINK][_SOURCE] if backwards else graph.after[_SOURCE][_SINK]
    text = writer.text(term)
    REGEX_LENGTH.check(len(text), "This automaton's regex")
    bare = len(term) == 1 and term[0].once and term[0].options
    return text[1:-1] if bare else text or "()"


class _Graph:
    """States joined by regexes."""

    def __init__(self, writer: Writer) -> None:
        self.writer, self.length = writer, 0
        self.after: defaultdict[int, dict[int, Term]] = defaultdict(dict)
        self.before: defaultdict[int, dict[int, int]] = defaultdict(dict)  # holds terms' lengths
        self.entering: defaultdict[int, int] = defaultdict(int)  # the sum of `before`'s lengths
        self.leaving: defaultdict[int, int] = defaultdict(int)

    def link(self, tail: int, head: int, term: Term) -> None:
        if head in self.after[tail]:
            term = self.writer.union(self._unlink(tail, head), term)
        self.after[tail][head], self.before[head][tail] = term, length(term)
        self._count(tail, head, self.before[head][tail])
        REGEX_LENGTH.check(self.length, "This automaton's regex")

    def eliminate_all(self, states: list[int]) -> None:
        costs = {state: self._cost(state) for state in states}
        heap = [(cost, state) for state, cost in costs.items()]
        heapq.heapify(heap)
        while heap:
            cost, state = heapq.heappop(heap)
            if costs.get(state) == cost:
                del costs[state]
                for neighbour in self._eliminate(state):
                    if neighbour in costs:
                        costs[neighbour] = self._cost(neighbour)
                        heapq.heappush(heap, (costs[neighbour], neighbour))

    def _eliminate(self, state: int) -> list[int]:
        loop = self._unlink(state, state) if state in self.after[state] else ()
        loop = self.writer.repeat(loop, inf)
        tails = {tail: self._unlink(tail, state) for tail in list(self.before[state])}
        heads = {head: self._unlink(state, head) for head in list(self.after[state])}
        for tail, inward in tails.items():
            for head, outward in heads.items():
                self.link(tail, head, concatenate(concatenate(inward, loop), outward))
        return [*tails, *heads]

    def _cost(self, state: int) -> tuple[int, int]:
        """The text that eliminating adds; then the text moved, which keeps a chain O(n log n)."""
        looped = state in self.after[state]
        loop = self.before[state].get(state, 0)
        tails, heads = len(self.before[state]) - looped, len(self.after[state]) - looped
        inward, outward = self.entering[state] - loop, self.leaving[state] - loop
        added = inward * (heads - 1) + outward * (tails - 1) + loop * (tails * heads - 1)
        return added, inward + outward

    def _unlink(self, tail: int, head: int) -> Term:
        self._count(tail, head, -self.before[head].pop(tail))
        return self.after[tail].pop(head)

    def _count(self, tail: int, head: int, size: int) -> None:
        self.leaving[tail] += size
        self.entering[head] += size
        self.length += size
