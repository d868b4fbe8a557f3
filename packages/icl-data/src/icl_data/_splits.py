"""What both kinds of data share: three splits, their sizes, and independent random streams."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from icl_data._errors import DataError, checked_count

SPLITS = ("train", "validation", "test")


def stream(seed: int, purpose: str, *key: int) -> np.random.Generator:
    """A generator that depends on nothing drawn for any other purpose or key."""
    path = (int.from_bytes(purpose.encode()), *key)
    return np.random.default_rng(
        np.random.SeedSequence(checked_count("seed", seed), spawn_key=path)
    )


def check_one_per_split(name: str, values: object) -> None:
    if not isinstance(values, Sequence) or len(values) != len(SPLITS):
        raise DataError(f"{name} must be three numbers ({', '.join(SPLITS)}), not {values!r}.")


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


def selected_rows(rows: slice | ArrayLike, count: int) -> NDArray[np.intp]:
    """The row numbers that a slice, a list of numbers or a mask picks out of `count`."""
    if not isinstance(rows, slice):
        rows = np.atleast_1d(rows) if np.size(rows) else slice(0)
    try:
        return np.arange(count)[rows].ravel()
    except IndexError as error:
        raise DataError(f"These are not rows of a set of {count}: {error}.") from None
