"""The geometry of a small chart of fidelities. The template turns it into SVG."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from .fidelity import Fidelity

_LEFT, _RIGHT, _TOP, _BOTTOM = 58.0, 424.0, 12.0, 190.0
_LEAST_MISS = 0.001  # a stretched axis is logarithmic in the distance to 100%, down to about this
_STRETCHED_TICKS = (0, 50, 80, 90, 95, 98, 99, 99.5, 99.9, 100)
_STRETCHED_DISTANCES = (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1)


@dataclass(frozen=True)
class Point:
    """Pixel positions of one fidelity: its rate, its interval and its baseline."""

    value: int
    fidelity: Fidelity | float
    x: float
    rate: float
    low: float
    high: float
    baseline: float


@dataclass(frozen=True)
class Chart:
    """Points from left to right, and ticks as pairs of a pixel position and a text."""

    points: list[Point]
    longer: list[Point]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    logarithmic: bool
    stretched: bool = False


def chart_of(fidelities: Mapping[int, Fidelity], longer: Mapping[int, Fidelity]) -> Chart | None:
    """Lay out fidelities against a count, and those on longer words at some of the same counts.

    Counts far apart get a log axis, and rates near 100% get more room where others are far below.
    With nothing measured, there is no chart.
    """
    fidelities = {value: f for value, f in fidelities.items() if f.count}
    longer = {value: f for value, f in longer.items() if f.count and value in fidelities}
    if not fidelities:
        return None
    x, x_ticks, logarithmic = _count_axis(min(fidelities), max(fidelities))
    every = *fidelities.values(), *longer.values()
    lowest = min(min(f.low, f.majority) for f in every)
    stretched = lowest < 0.95 and any(0.99 <= f.rate < 1 for f in every)
    y, y_ticks = _rate_axis(lowest, stretched=stretched)

    def points(series: Mapping[int, Fidelity]) -> list[Point]:
        return [
            Point(value, f, x(value), y(f.rate), y(f.low), y(f.high), y(f.majority))
            for value, f in sorted(series.items())
        ]

    return Chart(points(fidelities), points(longer), x_ticks, y_ticks, logarithmic, stretched)


def _rate_axis(
    lowest: float, *, stretched: bool
) -> tuple[Callable[[float], float], list[tuple[float, str]]]:
    """Return the position of a rate, and the ticks."""
    ticks: Sequence[float]
    if stretched:
        floor = max(tick for tick in _STRETCHED_TICKS if tick <= 100 * lowest)
        ticks = [tick for tick in _STRETCHED_TICKS if tick >= floor]
    else:
        step = next(s for s in (1, 2, 5, 10, 20) if 100 - 5 * s <= 100 * lowest)
        ticks = range(min(100 - step, step * math.floor(100 * lowest / step)), 101, step)

    def y(rate: float) -> float:
        own, whole = (_depth(1 - r, stretched=stretched) for r in (rate, ticks[0] / 100))
        return round(_TOP + own / whole * (_BOTTOM - _TOP), 1)

    return y, [(y(tick / 100), f"{tick:g}%") for tick in ticks]


def distance_chart(distances: Mapping[int, tuple[float, float, float, float]]) -> Chart:
    """Lay out distances against size. Each comes with the ends of its interval and a baseline."""
    x, x_ticks, logarithmic = _count_axis(min(distances), max(distances))
    highest = max(1e-3, *map(max, distances.values()))
    stretched = highest > 0.05 and min(distances.values())[0] < highest / 30
    if stretched:
        top = next((tick for tick in _STRETCHED_DISTANCES if tick >= highest), 1)
        ticks = [tick for tick in _STRETCHED_DISTANCES if tick <= top]
    else:
        sizes_of_step = (m * 10.0**p for p in range(-4, 0) for m in (1, 2, 5))
        step = next(step for step in sizes_of_step if highest <= 5 * step)
        ticks = [n * step for n in range(math.ceil(highest / step) + 1)]

    def y(distance: float) -> float:
        share = _depth(distance, stretched=stretched) / _depth(ticks[-1], stretched=stretched)
        return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)

    points = [Point(size, d[0], x(size), *map(y, d)) for size, d in distances.items()]
    y_ticks = [(y(tick), f"{tick:g}") for tick in ticks]
    return Chart(points, [], x_ticks, y_ticks, logarithmic, stretched)


def _depth(miss: float, *, stretched: bool) -> float:
    """How far from a perfect score a miss of this size is drawn."""
    return math.asinh(miss / _LEAST_MISS) if stretched else miss


def _count_axis(
    first: int, last: int
) -> tuple[Callable[[int], float], list[tuple[float, str]], bool]:
    """Return the position of a count, the ticks, and whether the scale is logarithmic."""
    logarithmic = last >= (10 * first or 30)

    def scale(value: int) -> float:
        """The empty word has a length too, which stands where one half would."""
        return math.log(value or 0.5) if logarithmic else value

    def x(value: int) -> float:
        span = scale(last) - scale(first)
        share = (scale(value) - scale(first)) / span if span else 0.5
        return round(_LEFT + share * (_RIGHT - _LEFT), 1)

    return x, [(x(value), f"{value:,}") for value in _ticks(first, last, logarithmic)], logarithmic


def _ticks(first: int, last: int, logarithmic: bool) -> list[int]:
    decades = [10**power for power in range(len(str(last)) + 1)]
    if logarithmic:
        ticks = (0, *(m * decade for decade in decades for m in (1, 3)))
        return [tick for tick in ticks if first <= tick <= last]
    step = next(m * d for d in decades for m in (1, 2, 5) if last - first <= 8 * m * d)
    return list(range(-(-first // step) * step, last + 1, step))
