"""What all kinds of data share: splits, their sizes and rows, and independent random streams."""

import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from icl_data._errors import DataError, checked_count

SPLITS = ("train", "validation", "test")

_MOST_NUMBERS = 2_000_000_000


def stream(seed: int, purpose: str, *key: int) -> np.random.Generator:
    """A generator that depends on nothing drawn for any other purpose or key."""
    path = (int.from_bytes(purpose.encode()), *key)
    return np.random.default_rng(
        np.random.SeedSequence(checked_count("seed", seed), spawn_key=path)
    )


def check_one_per_split(name: str, values: object) -> None:
    if not isinstance(values, Sequence) or len(values) != len(SPLITS):
        raise DataError(f"{name} must be three numbers ({', '.join(SPLITS)}), not {values!r}.")


def checked_sizes(sizes: Sequence[int]) -> list[int]:
    check_one_per_split("sizes", sizes)
    counts = [checked_count("A split's size", size) for size in sizes]
    if not any(counts):
        raise DataError("All three sizes are 0. Ask for at least one sample.")
    return counts


def check_numbers(samples: int, each: int, advice: str) -> None:
    if samples * each > _MOST_NUMBERS:
        raise DataError(
            f"{samples:,} samples of this task hold {samples * each:,} numbers and need at least "
            f"{samples * each * 8 / 1e9:,.0f} GB. The limit is {_MOST_NUMBERS:,} numbers. {advice}"
        )


def apportion(total: int, shares: Sequence[float]) -> list[int]:
    """Whole parts of `total`, in proportion. Every positive share gets one if there are enough."""
    ideal = total * np.array(shares) / sum(shares)
    parts = np.floor(ideal).astype(np.int64)
    if total >= np.count_nonzero(ideal):
        parts = np.maximum(parts, ideal > 0)
    while parts.sum() > total:
        parts[parts.argmax()] -= 1
    while parts.sum() < total:
        parts[(ideal - parts).argmax()] += 1
    return [int(part) for part in parts]


def deal(
    groups: NDArray[np.int64], fractions: Sequence[float], rng: np.random.Generator
) -> NDArray[np.int64]:
    """A split's number for each item, at random, so that every group is divided in proportion."""
    homes = np.zeros(len(groups), np.int64)
    for group in np.unique(groups):
        items = np.flatnonzero(groups == group)
        if len(items) >= len(fractions):
            parts = apportion(len(items), fractions)
            homes[rng.permutation(items)] = np.repeat(np.arange(len(fractions)), parts)
    return homes


def selected_rows(rows: slice | ArrayLike, count: int) -> NDArray[np.intp]:
    """The row numbers that a slice, a list of numbers or a mask picks out of `count`."""
    if not isinstance(rows, slice):
        rows = np.atleast_1d(rows) if np.size(rows) else slice(0)
    try:
        return np.arange(count)[rows].ravel()
    except IndexError as error:
        raise DataError(f"These are not rows of a set of {count}: {error}.") from None


def item_of(data: object, index: SupportsIndex) -> dict[str, NDArray[Any]]:
    row = operator.index(index)
    names = "tokens", "lengths", "positions", "targets"
    return {name: getattr(data, name)[row] for name in names}
