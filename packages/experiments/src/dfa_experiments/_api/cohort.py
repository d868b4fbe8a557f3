"""Runs that one process measures in a row, so that a measure can serve later runs as well."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, cast

from dfa_experiments._api.work import T, Work

_current = ContextVar["Cohort | None"]("cohort", default=None)


def current_cohort() -> "Cohort | None":
    return _current.get()


class Cohort:
    """`needs` has each run's works by their keys, in the order in which the runs are measured.

    Attributes:
        in_hand: What the present run has opened.
        ahead: What has been worked out for later runs, by a work's key and by what it is.
    """

    def __init__(self, needs: Iterable[Mapping[str, Work[Any]]], models: Path, device: str) -> None:
        self._later, self._models, self._device = deque(needs), models, device
        self._opened_early: dict[str, Any] = {}
        self.in_hand: list[tuple[Work[Any], Any]] = []
        self.ahead: dict[str, dict[Hashable, Any]] = {}

    @contextmanager
    def next_run(self) -> Iterator[None]:
        own = self._later.popleft()
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)
            self.in_hand = []
            for key in own:
                if not any(key in needs for needs in self._later):
                    self.ahead.pop(key, None)
                    self._opened_early.pop(key, None)

    def take(self, work: Work[T]) -> T:
        """An outcome that no run has had before, so a measure may change it."""
        outcome = self.peek(work)
        del self._opened_early[work.key]
        self.in_hand.append((work, outcome))
        return outcome

    def peek(self, work: Work[T]) -> T:
        """An outcome that must stay as it is."""
        if (key := work.key) not in self._opened_early:
            self._opened_early[key] = work.open(self._models / key, self._device)
        return cast(T, self._opened_early[key])

    def later(self) -> dict[str, Work[Any]]:
        """The works of the runs still to come, by their keys."""
        return {key: work for needs in self._later for key, work in needs.items()}
