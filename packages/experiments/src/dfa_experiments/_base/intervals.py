"""95% intervals that join the variance over test rows with the variance over seeds.

The two variances are added, and Student's t takes Welch and Satterthwaite's degrees of freedom.
Rows are paired by their place wherever two sets have the same number. That is right for shared
rows, and does no harm to independent ones, whose differences then have the sum of the variances.
"""

import base64
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dfa_experiments._base.records import Metric

Interval = tuple[float, float]
_Term = tuple[float, float]
"""A variance, and its degrees of freedom."""

_Z = 1.959964


def packed(values: ArrayLike) -> str:
    """As `Metric` holds its samples and weights: little-endian float32, by zlib and base64."""
    return base64.b64encode(zlib.compress(np.asarray(values, "<f4").tobytes())).decode()


def unpacked(text: str) -> NDArray[np.float64]:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<f4").astype(float)


@dataclass(frozen=True)
class Figure:
    """One metric on one or more seeds.

    Attributes:
        seeds: Its value on each.
        rows: What each test row adds to the mean, averaged over the seeds, if all have the rows.
        errors: The standard errors over rows, below and above the mean; None if nothing gives any.
        is_rate: Whether it is a share of cases, so that Wilson's interval is a floor.
    """

    seeds: NDArray[np.float64]
    rows: NDArray[np.float64] | None = None
    errors: Interval | None = None
    is_rate: bool = False

    @classmethod
    def of(cls, metrics: Sequence[Metric]) -> Self:
        """Each metric is one seed's, and has a value."""
        seeds = np.array([metric.value for metric in metrics], float)
        samples = [unpacked(metric.samples) for metric in metrics if metric.samples]
        binary = bool(samples) and all(np.isin(own, (0, 1)).all() for own in samples)
        is_rate = bool((binary or metrics[0].percent) and 0 <= seeds.min() <= seeds.max() <= 1)
        if len(samples) == len(metrics) and len({len(own) for own in samples}) == 1:
            rows = np.mean(list(map(_deviations, samples, metrics)), axis=0)
            floors = _wilson(float(seeds.mean()), len(rows)) if is_rate else (0, 0)
            if len(rows) > 1 or is_rate:
                below, above = (max(_error(rows), floor) for floor in floors)
                return cls(seeds, rows, (below, above), is_rate)
            return cls(seeds)
        reach = [
            np.subtract(m.interval, v) for m, v in zip(metrics, seeds, strict=True) if m.interval
        ]
        if not reach:
            return cls(seeds)
        # As if every seed had the same luck with its rows, which is the worst case.
        below, above = np.abs(np.mean(reach, axis=0)) / _Z
        return cls(seeds, None, (below, above), is_rate)

    @property
    def mean(self) -> float:
        return math.fsum(self.seeds) / len(self.seeds)

    def interval(self) -> Interval | None:
        if (found := difference(self, Figure(np.zeros(1)))) and self.is_rate:
            return max(found[0], 0), min(found[1], 1)
        return found


def difference(one: Figure, other: Figure, *, same_runs: bool = False) -> Interval | None:
    """Of `one` less `other`. None if neither has errors. Else one without any counts as exact.

    With `same_runs`, the two were measured side by side, so their seeds are paired too.
    """
    if one.errors is None and other.errors is None:
        return None
    mean, are_rates = one.mean - other.mean, one.is_rate and other.is_rate
    spreads = [one.seeds - other.seeds] if same_runs else [one.seeds, other.seeds]
    seeds = [(_error(own) ** 2, len(own) - 1.0) for own in spreads]
    if one.rows is not None and other.rows is not None and len(one.rows) == len(other.rows):
        # Rows that happen to agree prove no more of a difference than they would of a rate of its
        # size, nor that rows of the opposite sign are rarer than Wilson's interval about 0 allows.
        towards, away = _wilson(abs(mean), len(one.rows)) if are_rates else (0, 0)
        towards = max(towards, _wilson(0, len(one.rows))[1] * are_rates)
        below, above = (
            [(max(_error(one.rows - other.rows), floor) ** 2, _freedom(one))]
            for floor in ((towards, away) if mean > 0 else (away, towards))
        )
    else:
        below, above = [_term(one, 0), _term(other, 1)], [_term(one, 1), _term(other, 0)]
    most = 1 if are_rates else math.inf
    return max(mean - _reach([*below, *seeds]), -most), min(mean + _reach([*above, *seeds]), most)


def _deviations(samples: NDArray[np.float64], metric: Metric) -> NDArray[np.float64]:
    """A weighted mean is a ratio of sums, and to first order it varies as the mean of these."""
    weights = unpacked(metric.weights) if metric.weights else np.ones(len(samples))
    return np.asarray((samples - np.average(samples, weights=weights)) * weights / weights.mean())


def _error(values: NDArray[np.float64]) -> float:
    return float(values.std(ddof=1) / math.sqrt(len(values))) if len(values) > 1 else 0.0


def _wilson(rate: float, count: int) -> Interval:
    """The standard errors, below and above, that would give Wilson's interval."""
    spread = _Z**2 / count
    centre = (rate + spread / 2) / (1 + spread)
    half = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4) / (1 + spread)
    return (rate - centre + half) / _Z, (centre + half - rate) / _Z


def _freedom(figure: Figure) -> float:
    return math.inf if figure.rows is None else max(len(figure.rows) - 1, 1)


def _term(figure: Figure, side: int) -> _Term:
    return (figure.errors[side] ** 2 if figure.errors else 0.0), _freedom(figure)


def _reach(terms: list[_Term]) -> float:
    from scipy.special import stdtrit

    if not (total := sum(variance for variance, _ in terms)):
        return 0.0
    inverse = sum((variance / total) ** 2 / freedom for variance, freedom in terms if variance)
    return float(stdtrit(1 / inverse, 0.975) if inverse else _Z) * math.sqrt(total)
