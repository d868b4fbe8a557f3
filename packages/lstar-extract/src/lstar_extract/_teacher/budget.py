"""Budgets of time and queries, and the progress that is reported while they are spent."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

_SECONDS_BETWEEN_REPORTS = 0.1


@dataclass(frozen=True)
class Progress:
    """Where an extraction stands, as given to its `progress` callback.

    `stage` is "labelling", "memory", "distilling", "learning", "merging", "shrinking" or
    "scoring". In `verify` it is the name of a search.
    `states` is the size of the latest hypothesis, and `validation` the best agreement with the
    model on validation words so far; both are None before the first hypothesis.
    """

    stage: str
    seconds: float = 0.0
    queries: int = 0
    states: int | None = None
    validation: float | None = None


class BudgetSpent(Exception):
    """Unwinds a stage of work when its time or its queries are used up."""

    def __init__(self, reason: Literal["time", "queries"]) -> None:
        super().__init__(reason)
        self.reason = reason


class Budget:
    """The clock and the count of queries of one extraction."""

    def __init__(
        self,
        time_limit: float | None = None,
        max_queries: int | None = None,
        progress: Callable[[Progress], object] | None = None,
    ) -> None:
        self.queries = 0
        self.queries_sent = 0
        self.model_calls = 0
        self._started = time.monotonic()
        self._time_limit = math.inf if time_limit is None else time_limit
        self._query_limit = math.inf if max_queries is None else max_queries
        self._callback = progress
        self._progress = Progress("labelling")
        self._next_report = 0.0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def seconds_left(self) -> float:
        return self._time_limit - self.seconds

    @property
    def timed(self) -> bool:
        """Whether there is a time limit. Without one, the clock must decide nothing."""
        return math.isfinite(self._time_limit)

    @property
    def watched(self) -> bool:
        return self._callback is not None

    @property
    def queries_left(self) -> float:
        return self._query_limit - self.queries

    @property
    def spent(self) -> Literal["time", "queries"] | None:
        """Which of the budgets has run out, if any."""
        return "time" if self.seconds_left <= 0 else "queries" if self.queries_left < 1 else None

    @property
    def affordable_queries(self) -> float:
        """How many more queries both budgets allow, at the pace so far."""
        return min(
            self.queries_left, self.seconds_left * max(self.queries, 1) / (self.seconds + 1e-9)
        )

    def tick(self) -> None:
        """Report progress and raise `BudgetSpent` if time is up. Every long loop calls this."""
        self.report()
        if self.seconds_left <= 0:
            raise BudgetSpent("time")

    def report(self, **changes: Any) -> None:
        """Update fields of the progress. The callback hears of a new stage at once."""
        stage = self._progress.stage
        if changes:
            self._progress = replace(self._progress, **changes)
        seconds = self.seconds
        if self._callback and (seconds >= self._next_report or stage != self._progress.stage):
            self._next_report = seconds + _SECONDS_BETWEEN_REPORTS
            self._callback(replace(self._progress, seconds=seconds, queries=self.queries))

    def for_stand_in(self, max_queries: int) -> "Budget":
        """Return a budget with this one's deadline and progress, but its own count of queries."""
        # Ticking this one too makes a later share of its time bind the stand-in.
        return Budget(self.seconds_left, max_queries, lambda _: self.tick())

    @contextmanager
    def share(self, *, time: float = 1.0, queries: float = 1.0) -> Iterator[None]:
        """Inside the block, allow only these fractions of what is left."""
        limits = self._time_limit, self._query_limit
        self._time_limit = self.seconds + (time and time * self.seconds_left)
        if math.isfinite(self._query_limit):
            self._query_limit = self.queries + math.ceil(queries * self.queries_left)
        try:
            yield
        finally:
            self._time_limit, self._query_limit = limits

    @contextmanager
    def at_most(self, queries: float) -> Iterator[None]:
        """Inside the block, allow only so many more queries, also where there was no limit."""
        limit = self._query_limit
        self._query_limit = min(limit, self.queries + math.ceil(queries))
        try:
            yield
        finally:
            self._query_limit = limit
