"""Flip-flop (Liu et al. 2023) and multi-query associative recall (Arora et al. 2023)."""

import numpy as np

from icl_data._errors import DataError, checked_count, checked_share
from icl_data._formal.dataset import Integers
from icl_data._formal.task import BITS, Batch, FormalTask, Rng, explored

_SYMBOLS = (*BITS, "w", "r", "i")
_WRITE, _READ, _IGNORE = 2, 3, 4
_NEARNESS = -0.99  # the power of its number with which a query's slot is weighted
_LARGEST_VOCABULARY = 1_000_000


def flip_flop(ignore: float = 0.8) -> FormalTask:
    ignore = checked_share("ignore", ignore)
    shares = (1 - ignore) / 2, (1 - ignore) / 2, ignore

    def draw(rng: Rng, count: int, length: int) -> Batch:
        orders = rng.choice([_WRITE, _READ, _IGNORE], (count, length // 2), p=shares)
        orders[:, 0], orders[:, -1] = _WRITE, _READ
        bits = rng.integers(2, size=orders.shape)
        writes = np.maximum.accumulate((orders == _WRITE) * np.arange(length // 2), axis=1)
        bits = np.where(orders == _READ, np.take_along_axis(bits, writes, axis=1), bits)
        answers = np.full((count, length), -1)
        answers[:, ::2] = np.where(orders == _READ, bits, -1)
        return np.stack([orders, bits], axis=2).reshape(count, length), answers

    def after(state: tuple[str | None, str], symbol: str) -> tuple[str | None, str]:
        stored, last = state
        return symbol if last == "w" and symbol in BITS else stored, symbol

    return FormalTask(
        "flip-flop",
        draw,
        _SYMBOLS,
        shortest=4,
        step=2,
        inline=True,
        baseline_name="previous bit",
        guess=lambda data: np.take_along_axis(data.tokens, data.positions - 1, axis=1),
        build_machine=lambda: explored(
            _SYMBOLS, (None, ""), after, lambda state: state[0] if state[1] == "r" else None
        ),
    )


def mqar(pairs: int = 4, vocabulary: int = 8192) -> FormalTask:
    pairs, size = checked_count("pairs", pairs, 1), checked_count("vocabulary", vocabulary)
    half = size // 2
    if not pairs < half or size > _LARGEST_VOCABULARY:
        raise DataError(
            f"For {pairs} distinct keys, MQAR's vocabulary must have from {2 * pairs + 2} to "
            f"{_LARGEST_VOCABULARY:,} tokens, not {size:,}."
        )

    def draw(rng: Rng, count: int, length: int) -> Batch:
        if length < 4 * pairs:
            raise DataError(
                f"MQAR's length of {length} holds at most {length // 4} pairs with their queries, "
                f"not {pairs}. Ask for fewer pairs, or for a length of at least {4 * pairs}."
            )
        keys = 1 + _distinct(rng, half - 1, count, pairs)
        values = half + _distinct(rng, size - half, count, pairs)
        # The first arrivals of an exponential race are a weighted draw without replacement.
        weights = np.arange(1, length // 2 - pairs + 1) ** _NEARNESS
        slots = (rng.exponential(size=(count, len(weights))) / weights).argsort(axis=1)[:, :pairs]
        text = _other_than(rng, keys, size, length)
        text[:, : 2 * pairs : 2], text[:, 1 : 2 * pairs : 2] = keys, values
        queries, answers = (np.arange(count)[:, None], 2 * (pairs + slots)), np.full_like(text, -1)
        text[queries], answers[queries] = keys, values
        return text, answers

    names = tuple(map(str, range(size)))
    return FormalTask(
        "mqar",
        draw,
        names,
        names,
        shortest=2,
        step=2,
        inline=True,
        choices=size - half,
        baseline_name="first value",
        guess=lambda data: data.tokens[:, 1:2],
    )


def _distinct(rng: Rng, size: int, count: int, each: int) -> Integers:
    """[count, each] numbers below `size`, by Floyd's algorithm, whose cost is free of `size`."""
    chosen = np.empty((each, count), np.int64)
    for place, top in enumerate(range(size - each, size)):
        new = rng.integers(top + 1, size=count)
        chosen[place] = np.where((chosen[:place] == new).any(axis=0), top, new)
    return rng.permuted(chosen.T, axis=1)


def _other_than(rng: Rng, keys: Integers, size: int, length: int) -> Integers:
    """[N, length] uniform tokens, none of them a key of its row."""
    count, pairs = keys.shape
    rows = np.arange(count)[:, None]
    ranks = rng.integers(size - pairs, size=(count, length))
    gaps = np.sort(keys) - np.arange(pairs) + rows * size
    passed = gaps.ravel().searchsorted(ranks + rows * size, "right") - rows * pairs
    return np.asarray(ranks + passed)
