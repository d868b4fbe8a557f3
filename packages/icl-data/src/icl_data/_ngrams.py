"""The in-context n-gram: a baseline that counts what followed the same tokens earlier in a row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from icl_data._errors import checked_count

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
    order, classes = checked_count("order", order, 1), checked_count("num_classes", num_classes, 1)
    tokens, positions = np.asarray(data.tokens, np.int64), np.asarray(data.positions, np.int64)
    found = np.full(positions.shape, -1, np.int64)
    step = max(1, _CELLS // (classes * max(1, tokens.shape[1])))
    for part in (slice(first, first + step) for first in range(0, len(tokens), step)):
        best = np.ones((*positions[part].shape, classes), bool)
        for counts in reversed(_counts(tokens[part], positions[part], order, classes)):
            counts = np.where(best, counts, -1)
            best = counts == counts.max(axis=2, keepdims=True)
        found[part] = best.argmax(axis=2)
    return np.where(positions < 0, -1, found)


def _counts(
    tokens: NDArray[np.int64], positions: NDArray[np.int64], order: int, classes: int
) -> list[NDArray[np.int32]]:
    """[N, Q, classes] for each length of context, from 0 up."""
    count, length = tokens.shape
    # Column j is the moment after j tokens. Its follower is token j, and it lacks one at the end.
    follower = np.pad(tokens, ((0, 0), (0, 1)), constant_values=-1).ravel()
    context = np.repeat(np.arange(count), length + 1)
    asked = np.arange(count)[:, None] * (length + 1) + positions + 1
    earlier = np.pad(tokens + 1, ((0, 0), (order, 0)))
    found = []
    for back in range(order):
        if back:
            token = earlier[:, order - back : order - back + length + 1].ravel()
            context = np.unique(context * (tokens.max() + 2) + token, return_inverse=True)[1]
        by_context = np.argsort(context, kind="stable")
        seen = np.zeros((len(context) + 1, classes), np.int32)
        np.cumsum(follower[by_context, None] == np.arange(classes), axis=0, out=seen[1:])
        first = np.searchsorted(context[by_context], context[asked])
        found.append(seen[np.argsort(by_context)[asked]] - seen[first])
    return found
