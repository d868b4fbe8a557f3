"""Figures as text. Those of one column have the same decimals, so that they compare at a glance."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from dfa_experiments._report.results import Summary

_MOST_DECIMALS = 6
_LARGEST_IN_FULL = 1e15


@dataclass(frozen=True)
class Format:
    decimals: int
    percent: bool = False

    @classmethod
    def of(cls, column: Iterable[Summary | None]) -> Self:
        """Four decimals below 1, else three digits of each figure. The smallest must show."""
        summaries = [summary for summary in column if summary]
        if any(summary.percent for summary in summaries):
            return cls(2, percent=True)
        sizes = [abs(v) for s in summaries for v in (s.mean, s.paper) if v]
        if not sizes:
            sizes = [s.deviation or 1 for s in summaries] or [1]
        largest, smallest = (math.floor(math.log10(f(sizes))) for f in (max, min))
        wanted = 4 if largest < 0 else 2 - largest, min(2 - smallest, 4), -smallest, 0
        decimals = min(_MOST_DECIMALS, max(wanted))
        shown = [
            v for s in summaries for v in (s.mean, s.deviation, s.paper, *(s.interval or ())) if v
        ]
        exact = (d for d in range(decimals) if all(round(v, d) == v for v in shown))
        return cls(next(exact, decimals))

    def number(self, value: float) -> str:
        if self.percent:
            # Only a perfect score reads as one.
            return f"{min(100 * value, 99.99) if value < 1 else 100 * value:.2f}%"
        if value and not 10.0**-_MOST_DECIMALS <= abs(value) < _LARGEST_IN_FULL:
            return f"{value:.1e}"
        return f"{value:z,.{self.decimals}f}"

    def mean(self, summary: Summary) -> str:
        if not summary.yes_no:
            return self.number(summary.mean)
        yes = round(summary.mean * summary.count)
        return {0: "no", summary.count: "yes"}.get(yes, f"{yes} of {summary.count}")

    def deviation(self, summary: Summary) -> str:
        absent = summary.deviation is None or summary.yes_no
        return "-" if absent else self.number(summary.deviation or 0)

    def spread(self, summary: Summary) -> str:
        """What follows a mean: nothing, unless the deviation shows in these decimals."""
        deviation = (summary.deviation or 0) * (100 if self.percent else 1)
        shows = round(deviation, self.decimals) and not summary.yes_no
        return f" ± {self.deviation(summary).removesuffix('%')}" if shows else ""

    def interval(self, summary: Summary) -> str:
        ends = (self.number(end).removesuffix("%") for end in summary.interval or ())
        return f" [{', '.join(ends)}]" if summary.interval else ""

    def gap(self, gap: float, interval: tuple[float, float]) -> str:
        """A difference and its interval. That of two rates is in percentage points."""
        mean, low, high = (
            f"{100 * v:+z.2f}" if self.percent else f"{v:+z.3g}" for v in (gap, *interval)
        )
        return f"{mean} [{low}, {high}]{' points' * self.percent}"

    def paper(self, summary: Summary | None) -> str:
        if summary is None or summary.paper is None:
            return ""
        if summary.yes_no:
            return "yes" if summary.paper else "no"
        return self.number(summary.paper)
