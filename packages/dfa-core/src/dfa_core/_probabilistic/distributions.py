"""Rows of next-symbol probabilities: their checks, and which of them count as equal."""

from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._errors import AutomatonError, brief
from .._types import Ints

Floats: TypeAlias = NDArray[np.float64]

_SLACK = 1e-4  # covers a float32 softmax, and figures that were written with five decimals
_ROUNDING = 1e-12
_IRRATIONAL = (0.6180339887498949, 2**0.5, 3**0.5, 11**0.5)  # their multiples spread evenly
_SCANNED, _COMPARED = 2048, 128  # the rows of a batch, and how many of them are compared in full


def check_distributions(values: ArrayLike, states: int, symbols: int) -> Floats:
    """A read-only copy [state, symbol + 1] whose rows sum to one. Checking it again keeps it."""
    try:
        given = np.asarray(values)
    except ValueError:
        raise AutomatonError(
            "The rows of probabilities differ in length. Make them equal."
        ) from None
    if given.dtype.kind not in "fiu":
        raise AutomatonError(f"probabilities must hold numbers, not {brief(values)}.")
    if given.shape != (states, symbols + 1):
        raise AutomatonError(
            f"probabilities has shape {given.shape}, but it needs {(states, symbols + 1)}: a row "
            "for each state, with a column for each symbol and a last one for the end of the word."
        )
    rows: Floats = np.ascontiguousarray(given, np.float64) + 0.0  # a copy, in which -0.0 is 0.0
    if len(bad := np.argwhere(~((rows >= 0) & (rows <= 1 + _SLACK)))):
        state, column = bad[0]
        raise AutomatonError(
            f"probabilities[{state}][{column}] is {rows[state, column]}, but a probability is a "
            "number from 0 to 1. Logits need a softmax first."
        )
    sums = rows.sum(axis=1)
    if len(off := np.flatnonzero(abs(sums - 1) > _SLACK)):
        raise AutomatonError(
            f"The probabilities of state {off[0]} sum to {sums[off[0]]:.6g}, not to 1. Divide the "
            "row by its sum, or put what is missing in the last column, the end of the word."
        )
    inexact = abs(sums - 1) > _ROUNDING
    rows[inexact] /= sums[inexact, None]
    rows.flags.writeable = False
    return rows


def fraction(value: object, name: str) -> float:
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise AutomatonError(f"{name} must be a number from 0 to 1, not {brief(value)}.")
    return float(value)


def leaders(rows: Floats, tolerance: float) -> Ints:
    """For each row, one with the same zeros and within that total variation, to stand for it.

    A weighted sum with weights from 0 to 1 moves by no more than the total variation. So the rows
    are sorted by one such sum, and each leader looks among its neighbours for rows that three more
    sums do not rule out. It looks at a bounded batch at a time, and stops at the first batch that
    gives it no row. That leaves at most two batches for each row.
    """
    firsts, kinds = _distinct(rows)
    sums = (np.outer(_IRRATIONAL, np.arange(1, rows.shape[1] + 1)) % 1) @ rows[firsts].T
    zeros = _distinct(np.packbits(rows[firsts] > 0, axis=1))[1]
    order = np.lexsort((sums[0], zeros))
    distinct, others = rows[firsts[order]], np.ascontiguousarray(sums[1:, order])
    keys = 4 * zeros[order] + sums[0, order]  # rows with other zeros are out of reach
    reach = tolerance + _ROUNDING + 2 * np.spacing(keys[-1])
    ends = np.searchsorted(keys, keys + reach, "right")
    leader, free = np.arange(len(order)), np.ones(len(order), np.bool_)
    for place in np.flatnonzero(ends > leader + 1).tolist():
        low = place + 1
        while free[place] and low < ends[place]:
            high = min(low + _SCANNED, ends[place])
            possible = (abs(others[:, low:high] - others[:, place, None]) <= reach).all(axis=0)
            near = low + np.flatnonzero(possible & free[low:high])[:_COMPARED]
            taken = near[abs(distinct[near] - distinct[place]).sum(axis=1) <= 2 * tolerance]
            if not len(taken):
                break
            leader[taken], free[taken] = place, False
            low = near[-1] + 1 if len(near) == _COMPARED else high
    return firsts[order[leader]][np.argsort(order)][kinds]


def _distinct(rows: NDArray[Any]) -> tuple[Ints, Ints]:
    """The first row of each kind, and each row's kind."""
    whole = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel()
    return np.unique(whole, return_index=True, return_inverse=True)[1:]
