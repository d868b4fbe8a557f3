"""Dyck-K: whether a word over K kinds of brackets is well nested."""

import numpy as np
from numpy.typing import NDArray

from icl_data._errors import DataError, checked_count
from icl_data._formal.dataset import FormalSet, Integers
from icl_data._formal.task import Batch, FormalTask, Rng, explored

_CLASSES = ("no", "yes")
_MOST_KINDS = 1000


def dyck(kinds: int, depth: int | None = None) -> FormalTask:
    """Token 2k opens a bracket of kind k, and 2k + 1 closes it."""
    if not 1 <= kinds <= _MOST_KINDS:
        raise DataError(f"The K of dyck-K must be from 1 to {_MOST_KINDS:,}, not {kinds}.")
    bound = None if depth is None else checked_count("depth", depth, 1)
    numbered = [f"{side}{kind + 1}" for kind in range(kinds) for side in "()"]
    symbols = list("()[]{}<>"[: 2 * kinds]) if kinds <= 4 else numbered

    def draw(rng: Rng, count: int, length: int) -> Batch:
        deepest = min(bound or length, length // 2)
        words = _shapes(rng, count, length, deepest)
        chosen = rng.integers(kinds, size=(count, length // 2)).repeat(2, axis=1)
        words[np.arange(count)[:, None], _paired(words)] += 2 * chosen
        labels = rng.integers(2, size=count)
        swapping, rows = rng.random(count) < 0.5, np.flatnonzero(labels == 0)
        while len(rows):  # an edit may leave a word well nested
            here, there = rng.integers(length, size=(2, len(rows)))
            old, swap = words[rows, here], swapping[rows]
            other = (old + rng.integers(1, 2 * kinds, size=len(rows))) % (2 * kinds)
            words[rows, here] = np.where(swap, words[rows, there], other)
            words[rows[swap], there[swap]] = old[swap]
            rows = rows[_nested(words[rows], deepest)]
        return words, labels[:, None]

    def counts_agree(data: FormalSet) -> NDArray[np.bool_]:
        counts = np.zeros((len(data), len(data.token_names)), np.int64)
        np.add.at(counts, (np.arange(len(data))[:, None], data.tokens), 1)
        return np.asarray((counts[:, :-1:2] == counts[:, 1::2]).all(axis=1, keepdims=True))

    def after(stack: tuple[int, ...] | None, symbol: str) -> tuple[int, ...] | None:
        kind, closes = divmod(symbols.index(symbol), 2)
        if stack is None or (stack[-1:] != (kind,) if closes else len(stack) == bound):
            return None
        return stack[:-1] if closes else (*stack, kind)

    return FormalTask(
        f"dyck-{kinds}",
        draw,
        symbols,
        _CLASSES,
        shortest=2,
        step=2,
        baseline_name="counting brackets",
        guess=counts_agree,
        build_machine=(lambda: explored(symbols, (), after, lambda stack: _CLASSES[stack == ()]))
        if bound
        else None,
    )


def _shapes(rng: Rng, count: int, length: int, deepest: int) -> Integers:
    """Uniform well-nested words of one kind, by counting the ways to finish from each depth."""
    ways = np.full((length, deepest + 3), -np.inf)  # logarithms, by [symbols left, depth + 1]
    ways[0, 1] = 0
    for left in range(1, length):
        ways[left, 1:-1] = np.logaddexp(ways[left - 1, :-2], ways[left - 1, 2:])
    words, level = np.empty((length, count), np.int64), np.ones(count, np.int64)
    for column, noise in enumerate(rng.logistic(size=words.shape)):
        rest = ways[length - 1 - column]
        words[column] = rest[level - 1] + noise > rest[level + 1]
        level += 1 - 2 * words[column]
    return words.T.copy()


def _levels(words: Integers) -> Integers:
    """The depth of each bracket, where the outermost have 1."""
    return np.asarray((1 - words % 2 * 2).cumsum(axis=1) + words % 2)


def _paired(words: Integers) -> Integers:
    """The columns in an order in which each opening bracket is followed by its partner."""
    return _levels(words).argsort(axis=1, kind="stable")


def _nested(words: Integers, deepest: int) -> NDArray[np.bool_]:
    levels, pairs = _levels(words), np.take_along_axis(words, _paired(words), axis=1)
    match = (pairs[:, ::2] % 2 == 0) & (pairs[:, 1::2] == pairs[:, ::2] + 1)
    return np.asarray(match.all(axis=1) & ((levels >= 1) & (levels <= deepest)).all(axis=1))
