"""Rows of next-symbol probabilities: their checks, and which of them count as equal."""

from numbers import Real
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._errors import AutomatonError, brief
from .._types import Ints

Floats: TypeAlias = NDArray[np.float64]

_SLACK = 1e-4  # covers a float32 softmax, and figures that were written with five decimals
_ROUNDING = 1e-12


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

    A weighted sum with weights from 0 to 1 moves by no more than the total variation, so a row is
    compared only with its neighbours in the order of that sum.
    """
    _, firsts, kinds = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    sums = rows[firsts] @ (np.arange(1, rows.shape[1] + 1) * 0.6180339887498949 % 1)
    order = np.argsort(sums, kind="stable")
    distinct = rows[firsts[order]]
    ends = np.searchsorted(sums[order], sums[order] + tolerance + _ROUNDING, "right")
    places = np.arange(len(order))
    leader = places.copy()
    for place in np.flatnonzero(ends > places + 1).tolist():
        if leader[place] == place:
            near = places[place + 1 : ends[place]]
            near = near[leader[near] == near]
            alike = ((distinct[near] > 0) == (distinct[place] > 0)).all(axis=1)
            close = abs(distinct[near] - distinct[place]).sum(axis=1) <= 2 * tolerance
            leader[near[alike & close]] = place
    return firsts[order[leader]][np.argsort(order)][kinds.ravel()]
