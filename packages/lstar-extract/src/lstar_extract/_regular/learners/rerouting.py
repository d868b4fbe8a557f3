"""The compiled loops of the local search: what labelled words gain if a transition is redirected.

Each transition lists the words that take it, so trying another target reruns only those words, and
only from their first use of it. Many targets run side by side, and the worse drop out early.

Importing this module loads numba. Its first use compiles for a few seconds, once for each install.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.compiling import compiled

Int32s = NDArray[np.int32]

POLISH, EVICT, PRICE = range(3)

_CULL_OF_THE_IDLE = 256
_NONE = -1


class Routes(NamedTuple):
    """An automaton of n states over k symbols, and the routes of N labelled words through it.

    Transition q k + a leaves state q on symbol a. One more, the last, leads to the start state.
    """

    width: int
    symbols: Int32s
    bounds: Int32s
    labels: Int32s
    targets: Int32s
    """[n k + 1]"""
    outputs: Int32s
    ends: Int32s
    """[N]: the state in which each word ends."""
    uses: Int32s
    """Linked rows: a word, its position after the transition, its route's number, the next row."""
    heads: Int32s
    """[n k + 1]: each transition's latest row of `uses`."""
    routes: Int32s
    """[N + 1]: each word's route, numbered by its first row; then the count of rows in use."""


@compiled
def _trace(r: Routes, word: int) -> None:
    """Run a word and list it under its transitions, which outdates its earlier rows."""
    targets, heads, uses, symbols = r.targets, r.heads, r.uses, r.symbols
    route = row = r.routes[-1]
    edge, end = len(targets) - 1, r.bounds[word + 1]
    for position in range(r.bounds[word], end + 1):
        if heads[edge] < route:
            uses[row, 0], uses[row, 1], uses[row, 2] = word, position, route
            uses[row, 3] = heads[edge]
            heads[edge] = row
            row += 1
        if position < end:
            edge = targets[edge] * r.width + symbols[position]
    r.ends[word], r.routes[word], r.routes[-1] = targets[edge], route, row


@compiled
def trace_all(r: Routes) -> None:
    r.heads.fill(_NONE)
    r.routes[-1] = 0
    for word in range(len(r.labels)):
        _trace(r, word)


@compiled
def tally(r: Routes, traffic: Int32s, blame: Int32s) -> None:
    """Count each transition's words, and the mislabelled among them, just after `trace_all`."""
    targets, uses, symbols = r.targets, r.uses, r.symbols
    for word in range(len(r.labels)):
        wrong = r.outputs[r.ends[word]] != r.labels[word]
        edge, row = len(targets) - 1, r.routes[word]
        for position in range(r.bounds[word], r.bounds[word + 1] + 1):
            if row < r.routes[word + 1] and uses[row, 1] == position:
                traffic[edge] += 1
                blame[edge] += wrong
                row += 1
            if position < r.bounds[word + 1]:
                edge = targets[edge] * r.width + symbols[position]


@compiled
def _redirect(r: Routes, edge: int, target: int) -> None:
    r.targets[edge] = target
    row = r.heads[edge]
    while row != _NONE:
        word = r.uses[row, 0]
        if r.uses[row, 2] == r.routes[word]:
            if r.routes[-1] + r.bounds[word + 1] - r.bounds[word] >= len(r.uses):
                trace_all(r)
                return
            _trace(r, word)
        row = r.uses[row, 3]


@compiled
def _race(
    r: Routes, edge: int, rivals: Int32s, cull: int, most: int, forced: bool
) -> tuple[int, int, int]:
    """Try targets for a transition on at most `most` of its words; a tie goes to the earlier.

    Half of them drop out after `cull` words, and again each time that the count doubles.

    Return the best target, the words that it wins less those that it loses, and the words
    tried. Unless a change is `forced`, targets that gain nothing drop out too.
    """
    targets, outputs, uses, symbols = r.targets, r.outputs, r.uses, r.symbols
    alive = len(rivals)
    # Rows: the target, the state reached, the gain, the words changed.
    board = np.zeros((4, alive), np.int32)
    for i in range(alive):
        board[0, i] = rivals[i]
    row, tried = r.heads[edge], 0
    while alive:
        done = row == _NONE or tried == most
        if done or tried == cull:
            for i in range(1, alive):
                j = i
                while j and board[2, j] > board[2, j - 1]:
                    for line in range(4):
                        board[line, j], board[line, j - 1] = board[line, j - 1], board[line, j]
                    j -= 1
            if done:
                return board[0, 0], board[2, 0], tried
            alive, cull = min(alive, max(alive // 2, 2)), 2 * cull
            bar = board[2, 0] if forced else max(board[2, 0], int(tried >= _CULL_OF_THE_IDLE))
            while alive and board[2, alive - 1] + np.sqrt(board[3, alive - 1]) < bar:
                alive -= 1
        word = uses[row, 0]
        if uses[row, 2] == r.routes[word]:
            for i in range(alive):
                board[1, i] = board[0, i]
            for position in range(uses[row, 1], r.bounds[word + 1]):
                symbol = symbols[position]
                for i in range(alive):
                    taken = board[1, i] * r.width + symbol
                    board[1, i] = board[0, i] if taken == edge else targets[np.uint32(taken)]
            label = r.labels[word]
            was_right = int(outputs[r.ends[word]] == label)
            for i in range(alive):
                change = int(outputs[board[1, i]] == label) - was_right
                board[2, i] += change
                board[3, i] += change * change
            tried += 1
        row = uses[row, 3]
    return _NONE, 0, tried


@compiled
def reroute(
    r: Routes, edges: Int32s, rivals: Int32s, cull: int, most: int, mode: int, margin: float
) -> NDArray[np.float64]:
    """Race the targets in `rivals[i]` for `edges[i]`, in turn, and return the gains for each word.

    In mode `POLISH` a gain of more than `margin` words is taken. In mode `EVICT` the best rival is
    taken at any loss. Mode `PRICE` only reports what that would lose.
    """
    gains = np.zeros(len(edges))
    for index in range(len(edges)):
        edge = edges[index]
        target, gain, tried = _race(r, edge, rivals[index], cull, most, mode != POLISH)
        gains[index] = gain / max(tried, 1)
        if mode == EVICT or (mode == POLISH and gain > margin):
            _redirect(r, edge, target)
    return gains
