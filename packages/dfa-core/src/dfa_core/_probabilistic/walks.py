"""Scoring and sampling many words in lockstep: a few NumPy calls a position, whatever the count."""

from bisect import bisect_right

import numpy as np

from .._limits import SYMBOLS_RETURNED
from .._types import Ints
from .distributions import Floats

_FEW_WORDS = 24  # below this, a Python loop beats one NumPy call per step
_DRAWS_AT_ONCE = 1024


def walk_weights(
    table: Ints, weights: Floats, start: int, symbols: Ints, lengths: Ints
) -> tuple[Floats, Ints]:
    """Each word's sum of `weights` [state, symbol] along its path, and its final state."""
    order = np.argsort(-lengths)
    offsets, lengths = (np.cumsum(lengths) - lengths)[order], lengths[order]
    width, successors, flat = table.shape[1], table.ravel(), weights.ravel()
    states, totals = np.full(len(lengths), start, np.int64), np.zeros(len(lengths))
    shared = int(lengths[_FEW_WORDS]) if len(lengths) > _FEW_WORDS else 0
    for step, running in enumerate(np.searchsorted(-lengths, -np.arange(shared)).tolist()):
        cells = states[:running] * width + symbols[offsets[:running] + step]
        totals[:running] += flat[cells]
        states[:running] = successors[cells]
    successor, weight = successors.data, flat.data
    for row in np.flatnonzero(lengths > shared).tolist():
        state, total = int(states[row]), float(totals[row])
        for symbol in symbols[offsets[row] + shared : offsets[row] + lengths[row]].tolist():
            total += weight[state * width + symbol]
            state = successor[state * width + symbol]
        states[row], totals[row] = state, total
    back = np.argsort(order)
    return totals[back], states[back]


def random_walks(
    table: Ints, rows: Floats, start: int, count: int, longest: float, rng: "np.random.Generator"
) -> list[list[int]]:
    """The symbols of `count` independent words, each cut off after `longest`."""
    end = table.shape[1]
    # Dividing makes the last bound exactly 1, so no draw lands on an impossible symbol.
    bounds = rows.cumsum(axis=1)
    bounds /= bounds[:, -1:]
    walkers, states = np.arange(count), np.full(count, start)
    owners, drawn, total = [walkers[:0]], [walkers[:0]], 0
    while len(walkers) > _FEW_WORDS and len(drawn) <= longest:
        symbols = (bounds[states] <= rng.random((len(states), 1))).sum(axis=1)
        going = symbols != end
        walkers, symbols = walkers[going], symbols[going]
        states = table[states[going], symbols]
        owners.append(walkers)
        drawn.append(symbols)
        SYMBOLS_RETURNED.check(total := total + len(walkers), "The sample")
    owner = np.concatenate(owners)
    flat = np.concatenate(drawn)[np.argsort(owner, kind="stable")].tolist()
    ends = np.bincount(owner, minlength=count).cumsum().tolist()
    words = [flat[first:last] for first, last in zip([0, *ends], ends, strict=False)]
    bound, successor = bounds.ravel().data, table.ravel().data
    for walker, state in zip(walkers.tolist(), states.tolist(), strict=True):
        word, symbol = words[walker], -1
        while symbol != end and len(word) < longest:
            for draw in rng.random(int(min(_DRAWS_AT_ONCE, longest - len(word)))).tolist():
                first = state * (end + 1)
                if (symbol := bisect_right(bound, draw, first, first + end) - first) == end:
                    break
                word.append(symbol)
                state, total = successor[state * end + symbol], total + 1
            SYMBOLS_RETURNED.check(total, "The sample")
    return words
