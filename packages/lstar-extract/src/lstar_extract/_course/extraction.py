"""The course of an extraction: learn, score, and leave a result however it ends."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Generic, TypeVar

from .._base.errors import CacheRefused, ExtractionError, require_count
from .._teacher.budget import Budget, Progress
from .._teacher.source import Source
from .result import Account, StopReason

_LEAST_QUERIES = 10

R = TypeVar("R", bound=Account)


class Extraction(ABC, Generic[R]):
    """A kind of machine says how it is learned and scored, and keeps what it has done so far."""

    def __init__(self, source: Source) -> None:
        self._source, self._budget = source, source.budget

    @property
    @abstractmethod
    def _answered(self) -> bool:
        """Whether the model has answered any test word, so that there can be a result."""

    @abstractmethod
    def _learn(self) -> StopReason:
        """Label the words, and fill the frontier."""

    @abstractmethod
    def _score(self, reason: StopReason) -> R:
        """Choose and measure a machine, wherever `_learn` stopped. Ask no failed model."""

    def run(self, cache: str | os.PathLike[str] | None) -> R:
        """Raises `ExtractionError` with the result so far, if the model has answered at all."""
        with self._source.caching(cache):
            try:
                try:
                    result = self._result(self._learn())
                except KeyboardInterrupt:
                    if not self._answered:
                        raise
                    with self._budget.share(time=0.0):
                        return self._result("interrupted")
            except ExtractionError as error:
                if self._answered and not isinstance(error, CacheRefused):
                    error.result = self._result("failed")
                raise
            self._source.checked()
            return result

    def _result(self, reason: StopReason) -> R:
        result, budget = self._score(reason), self._budget
        return replace(
            result,
            queries=budget.queries,
            queries_sent=budget.queries_sent,
            model_calls=budget.model_calls,
            seconds=budget.seconds,
        )


def checked_budget(
    max_states: int | None,
    max_queries: int | None,
    time_limit: float | None,
    seed: int,
    progress: Callable[[Progress], object] | None,
) -> Budget:
    """Check the settings that every extraction has, and start its clock."""
    if max_states is not None:
        require_count("max_states", max_states, 1)
    if max_queries is not None:
        require_count("max_queries", max_queries, _LEAST_QUERIES)
    require_count("seed", seed, 0)
    if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) > 0):
        raise ExtractionError(
            f"time_limit must be a positive number of seconds, or None, not {time_limit!r}."
        )
    if progress and not callable(progress):
        raise ExtractionError(
            f"progress must be a function that takes a Progress, such as print, not {progress!r}."
        )
    return Budget(time_limit, max_queries, progress)
