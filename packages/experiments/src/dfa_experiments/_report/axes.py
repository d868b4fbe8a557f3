"""Scales and ticks that fit the values on an axis."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import (
    FixedLocator,
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullLocator,
    PercentFormatter,
)
from numpy.typing import NDArray

_LOG_FROM = 30
"""The ratio of the largest value to the smallest from which an axis is logarithmic."""
_LEAST_MISS = 0.001
"""A stretched axis is logarithmic in the distance to 100%, down to about this."""
_RATES = (0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1)
_MOST_OWN_TICKS = 6


def fit_x(
    axes: Axes, label: str, values: Iterable[float | None], *, log: bool, percent: bool = False
) -> None:
    found = _finite(values)
    if found.size and found.min() > 0 and log:
        axes.set_xscale("log")
        _log_ticks(axes.xaxis, found)
        label += " (log scale)"
    else:
        _linear_ticks(axes.xaxis, found, percent=percent)
    axes.set_xlabel(label)


def fit_y(axes: Axes, label: str, values: Iterable[float | None], *, percent: bool) -> None:
    found = _finite(values)
    if percent and found.size and 0 <= found.min() < 0.95 and 0.99 <= found.max() <= 1:
        axes.set_yscale("function", functions=(_stretch, _unstretch))
        axes.set_ylim(1 - 1.25 * (1 - found.min()), 1 + _LEAST_MISS / 4)
        axes.yaxis.set_major_locator(FixedLocator(_RATES))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:g}%"))
        label = f"{label}\n(scale stretched near 100%)".strip()
    elif not percent and spans_decades(found):
        axes.set_yscale("log")
        _log_ticks(axes.yaxis, found)
        label = f"{label} (log scale)".strip()
    else:
        _linear_ticks(axes.yaxis, found, percent=percent)
    axes.set_ylabel(label)


def spans_decades(values: Iterable[float | None]) -> bool:
    found = _finite(values)
    return bool(found.size and 0 < _LOG_FROM * found.min() <= found.max())


def _finite(values: Iterable[float | None]) -> NDArray[np.float64]:
    found = np.array(list(values), dtype=float)
    return np.unique(found[np.isfinite(found)])


def _stretch(rates: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.arcsinh((rates - 1) / _LEAST_MISS))


def _unstretch(heights: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(1 + _LEAST_MISS * np.sinh(heights))


def _linear_ticks(axis: Axis, values: NDArray[np.float64], *, percent: bool) -> None:
    whole = not percent and bool((values == values.round()).all())
    axis.set_major_locator(
        MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=2 - whole)
    )
    axis.set_major_formatter(PercentFormatter(1) if percent else FuncFormatter(_plain))
    if percent and values.size and 0 <= values.min() <= values.max() <= 1:
        ticks = axis.get_majorticklocs()
        axis.set_major_locator(FixedLocator([tick for tick in ticks if -1e-9 < tick < 1 + 1e-9]))


def _log_ticks(axis: Axis, values: NDArray[np.float64]) -> None:
    """A few values that lie well apart are their own ticks."""
    logs = np.log10(values)
    span, whole = np.ptp(logs), (values == values.round()).all()
    apart = len(values) <= _MOST_OWN_TICKS and (np.diff(logs) >= span / 8).all()
    if apart and whole:
        axis.set_major_locator(FixedLocator(values.tolist()))
    elif span < 0.7:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=bool(whole)))
    else:
        axis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if span < 2 else (1, 3) if span < 3 else (1,))
        )
    axis.set_major_formatter(FuncFormatter(_plain))
    axis.set_minor_locator(NullLocator())


def _plain(value: float, _: object) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:z,.6g}"
