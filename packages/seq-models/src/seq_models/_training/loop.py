"""The one training loop: spans of steps, each followed by a validation where one is due."""

import gc
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from typing import Protocol

import torch

from seq_models._base.stopwatch import Stopwatch
from seq_models._ops.backend import merge_backends, record_backends
from seq_models._training.lesson import Lesson
from seq_models._training.results import Progress
from seq_models._training.state import RunState, Span


class Cohort(Protocol):
    """Runs that take their spans together. `Group` describes the methods."""

    def advance(self, after_step: Callable[[float], None] | None) -> dict[RunState, Span]:
        """If several runs together run out of memory, their states must be as they were."""

    def goes_on_with(self, members: Sequence[RunState]) -> bool: ...

    def close(self) -> None: ...


MakeGroup = Callable[[list[RunState], Lesson], Cohort]
"""It gets the members, and the lesson of the first."""


class Loop:
    """Takes runs through their lessons. `validated` gets runs when they are worth storing."""

    def __init__(
        self,
        lessons: Mapping[RunState, Sequence[Lesson]],
        validated: Callable[[list[RunState]], None],
        progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self._lessons, self._validated, self._progress = lessons, validated, progress
        self._done = self._shown = self._most = 0
        self._loss: float | None = None

    def run(self, teams: Iterable[tuple[MakeGroup, list[RunState]]]) -> None:
        self._recount()
        for make_group, team in teams:
            self._train(make_group, team)

    def _train(self, make_group: MakeGroup, team: list[RunState]) -> None:
        while members := self._next_members(team):
            if not self._fits(make_group, members, team):
                warnings.warn(
                    f"A group of {len(members)} runs ran out of GPU memory. It goes on in two "
                    "halves, one after the other.",
                    RuntimeWarning,
                    stacklevel=2,
                )
                gc.collect()  # the error's traceback can tie the group's tensors into a cycle
                members = self._next_members(team)
                dealt = [*members, *(state for state in team if state not in members)]
                self._train(make_group, dealt[::2])
                self._train(make_group, dealt[1::2])

    def _fits(self, make_group: MakeGroup, members: list[RunState], team: list[RunState]) -> bool:
        """Train one group for as long as it goes on. False if it ran out of memory."""
        done, size = self._done, len(members)
        its_own = True  # an error of the caller's `validated` is not the group's
        try:
            with Stopwatch.phase("data"):
                group = make_group(members, self._lesson(members[0]))
            with closing(group):
                while True:
                    with record_backends() as used:
                        spans = group.advance(self._after_step(len(members)))
                    its_own = False
                    self._end(spans, used)
                    done, its_own, members = self._done, True, self._next_members(team)
                    with Stopwatch.phase("data"):
                        if not (members and group.goes_on_with(members)):
                            return True
        except torch.OutOfMemoryError:
            if not its_own or size == 1:
                raise
        self._done = done
        return False

    def _end(self, spans: Mapping[RunState, Span], used: Mapping[str, str]) -> None:
        with Stopwatch.phase("storing"):
            for state in spans:
                merge_backends(state.backend, used)
            due = [s for s, span in spans.items() if s.end_span(self._lesson(s), span)]
            if due:
                self._validated(due)
        self._recount()

    def _lesson(self, state: RunState) -> Lesson:
        return self._lessons[state][state.stage]

    def _next_members(self, team: Sequence[RunState]) -> list[RunState]:
        """Those of the earliest stage. A crash can leave some a span ahead, and they wait."""
        going = [state for state in team if state.steps_left(self._lessons[state])]
        stage = min((state.stage for state in going), default=0)
        going = [state for state in going if state.stage == stage]
        least = {id(self._lesson(s)): s.steps for s in sorted(going, key=lambda s: -s.steps)}
        return [state for state in going if state.steps == least[id(self._lesson(state))]]

    def _after_step(self, runs: int) -> Callable[[float], None] | None:
        def count(loss: float) -> None:
            self._done, self._loss = self._done + runs, loss
            self._report()

        return None if self._progress is None else count

    def _recount(self) -> None:
        # The steps that a diverged run sat out stay counted, so that the count never falls.
        self._done = max(self._done, sum(state.steps_done() for state in self._lessons))
        self._most = self._done + sum(s.steps_left(own) for s, own in self._lessons.items())
        self._report()

    def _report(self) -> None:
        self._shown = max(self._shown, self._done)  # it stands still while a span is repeated
        if self._progress is not None:
            self._progress(Progress(self._shown, max(self._shown, self._most), self._loss))
