"""Words that tell states apart."""

import numpy as np

from .._limits import SYMBOLS_RETURNED
from .._types import Ints


def separating_word(table: Ints, codes: Ints, left: int, right: int) -> list[int] | None:
    """The first word in shortlex order on which two states' output codes differ.

    Hopcroft and Karp's union-find check, breadth first: almost O(kn), with no product automaton.
    """
    width, successor, code = table.shape[1], table.ravel().data, codes.data
    leader = np.arange(len(table)).data
    if code[left] != code[right]:
        return []
    leader[left] = right
    pairs = [(left, right, -1, -1)]
    for index, (left, right, _, _) in enumerate(pairs):
        for symbol in range(width):
            p = a = successor[left * width + symbol]
            q = b = successor[right * width + symbol]
            if code[p] != code[q]:
                word = [symbol]
                while index:
                    _, _, index, symbol = pairs[index]
                    word.append(symbol)
                return word[::-1]
            while leader[a] != a:
                leader[a] = leader[leader[a]]
                a = leader[a]
            while leader[b] != b:
                leader[b] = leader[leader[b]]
                b = leader[b]
            if a != b:
                leader[a] = b
                pairs.append((p, q, index, symbol))
    return None


def characterising_set(table: Ints, codes: Ints) -> list[tuple[int, ...]]:
    """Suffixes, shortest first, that hold a shortest separating word for every pair of states.

    A kept suffix is extended at the front by each symbol, and the result is kept if it splits a
    block. That costs O(kn) for each suffix.
    """
    suffixes: list[tuple[int, ...]] = [()]
    answers = [codes.astype(np.min_scalar_type(codes.max()))]
    _, members, blocks = np.unique(codes, return_index=True, return_inverse=True)
    peers, kinds, symbols = members[blocks], int(codes.max()) + 1, 0
    for suffix in suffixes:
        outputs = answers.pop(0)
        for symbol, successors in enumerate(table.T):
            longer = outputs[successors]
            if (longer != longer[peers]).any():
                symbols += len(suffix) + 1
                SYMBOLS_RETURNED.check(symbols, "The set of separating suffixes")
                suffixes.append((symbol, *suffix))
                answers.append(longer)
                moved = np.flatnonzero(longer != longer[peers])
                keys = peers[moved] * kinds + longer[moved]
                _, members, blocks = np.unique(keys, return_index=True, return_inverse=True)
                peers[moved] = moved[members[blocks]]
    return suffixes
