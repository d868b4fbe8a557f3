"""Token rows grouped by length into rectangular batches, in O(n log n) for n rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Batch:
    """Rows `index` [B] of the input, as `tokens` [B, T] padded on the right, and `lengths` [B]."""

    index: Ints
    tokens: Ints
    lengths: Ints


@dataclass(frozen=True)
class Padding:
    """Lets rows of several lengths share a batch.

    A length joins a batch if that adds at most `slack` pad tokens: the work that one more
    call of the model is worth.
    """

    token: int
    slack: int


def batches_by_length(
    rows: Sequence[Sequence[int]], max_tokens: int, padding: Padding | None
) -> Iterator[Batch]:
    """Cover the rows, longest first, with batches of about `max_tokens` tokens at most."""
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    order = np.argsort(-lengths, kind="stable")
    for start, stop in _spans(lengths[order], max_tokens, padding.slack if padding else 0):
        index = order[start:stop]
        sizes = lengths[index]
        tokens = np.full((len(index), sizes[0]), padding.token if padding else 0, np.int64)
        flat = chain.from_iterable(rows[i] for i in index.tolist())
        tokens[np.arange(sizes[0]) < sizes[:, None]] = np.fromiter(flat, np.int64)
        yield Batch(index, tokens, sizes)


def _spans(descending: Ints, max_tokens: int, slack: int) -> Iterator[tuple[int, int]]:
    run_ends = np.searchsorted(-descending, -descending, side="right")
    start = 0
    while start < len(descending):
        width = int(descending[start])
        limit = min(len(descending), start + max(1, max_tokens // max(width, 1)))
        stop = min(int(run_ends[start]), limit)
        # Empty rows stay apart: padded, a model that cannot take them would answer garbage.
        while stop < limit and descending[stop] > 0:
            end = min(int(run_ends[stop]), limit)
            if (end - stop) * (width - descending[stop]) > slack:
                break
            stop = end
        yield start, stop
        start = stop
