"""The in-context n-gram: a baseline that counts what followed the same tokens earlier in a row."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icl_data._errors import checked_count

Counts = list[NDArray[np.int32]]
"""[N, Q, classes + 1] for each length of context, from 0 up. Last come all other tokens."""

_CELLS = 1 << 22


def ngram_predictions(data: Any, order: int, *, num_classes: int) -> NDArray[np.int64]:
    """[N, Q]: at each position, the class that most often followed its last `order - 1` tokens.

    Class i is token i, and only tokens up to the position are counted. Ties, and contexts that
    are new, are settled by ever shorter contexts, and at last by the lowest class.

    Args:
        data: Anything with `tokens` [N, T] and `positions` [N, Q], where -1 pads.

    Raises:
        DataError: `order` or `num_classes` is below 1.
    """
    found = np.full(np.shape(data.positions), -1, np.int64)
    for part, by_context in _in_parts(data, order, num_classes, None):
        best = np.ones((*found[part].shape, num_classes), bool)
        for counts in reversed(by_context):
            counts = np.where(best, counts[..., :-1], -1)
            best = counts == counts.max(axis=2, keepdims=True)
        found[part] = best.argmax(axis=2)
    return np.where(np.less(data.positions, 0), -1, found)


def ngram_probabilities(
    data: Any, order: int, *, num_classes: int, separator: int | None = None, smooth: bool = True
) -> NDArray[np.float32]:
    """[N, Q, classes]: the next class's distribution, by counts of the row so far, with back-off.

    A class that has followed the context gets its count over the context's occurrences, the
    present one included. The other classes share the rest as the next shorter context would.

    Args:
        data: Anything with `tokens` [N, T] and `positions` [N, Q]. Padding gets zeros.
        separator: A token that starts a new string. No context reaches back past it.
        smooth: If False, the longest context that a class has followed decides alone.

    Raises:
        DataError: `order` or `num_classes` is below 1.
    """
    shape = (*np.shape(data.positions), checked_count("num_classes", num_classes, 1))
    found = np.full(shape, 1 / num_classes, np.float32)
    for part, by_context in _in_parts(data, order, num_classes, separator):
        for counts in by_context:
            own, shorter = counts[..., :-1].astype(np.float32), found[part]
            if smooth:
                rest = _scaled(shorter * (own == 0), otherwise=0)
                own += (counts[..., -1:] + 1) * rest
            found[part] = _scaled(own, otherwise=shorter)
    found[np.less(data.positions, 0)] = 0
    return found


def _scaled(weights: NDArray[np.float32], otherwise: Any) -> NDArray[np.float32]:
    total = weights.sum(axis=2, keepdims=True)
    return np.where(total > 0, weights / np.where(total > 0, total, 1), otherwise)


def _in_parts(
    data: Any, order: int, num_classes: int, separator: int | None
) -> Iterator[tuple[slice, Counts]]:
    order, classes = checked_count("order", order, 1), checked_count("num_classes", num_classes, 1)
    tokens, positions = np.asarray(data.tokens, np.int64), np.asarray(data.positions, np.int64)
    step = max(1, _CELLS // (classes * max(1, tokens.shape[1])))
    for part in (slice(first, first + step) for first in range(0, len(tokens), step)):
        yield part, _counts(tokens[part], positions[part], order, classes, separator)


def _counts(
    tokens: NDArray[np.int64],
    positions: NDArray[np.int64],
    order: int,
    classes: int,
    separator: int | None,
) -> Counts:
    count, length = tokens.shape
    # Column j is the moment after j tokens. Its follower is token j, and it lacks one at the end.
    follower = np.pad(np.minimum(tokens, classes), ((0, 0), (0, 1)), constant_values=-1).ravel()
    context = np.repeat(np.arange(count), length + 1)
    asked = np.arange(count)[:, None] * (length + 1) + positions + 1
    earlier = np.pad(np.where(tokens == separator, 0, tokens + 1), ((0, 0), (order, 0)))
    token = np.ones_like(context)  # 0 once the context has reached its string's start
    found = []
    for back in range(order):
        if back:
            token = earlier[:, order - back : order - back + length + 1].ravel() * (token > 0)
            context = np.unique(context * (tokens.max() + 2) + token, return_inverse=True)[1]
        by_context = np.argsort(context, kind="stable")
        seen = np.zeros((len(context) + 1, classes + 1), np.int32)
        np.cumsum(follower[by_context, None] == np.arange(classes + 1), axis=0, out=seen[1:])
        first = np.searchsorted(context[by_context], context[asked])
        found.append(seen[np.argsort(by_context)[asked]] - seen[first])
    return found
