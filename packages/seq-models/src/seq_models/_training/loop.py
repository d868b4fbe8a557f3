"""The one training loop: rounds of steps, each followed by validations and checkpoints."""

import gc
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

import torch

from seq_models._base.devices import checked_device, resolve_precision
from seq_models._base.stopwatch import OTHER, Stopwatch
from seq_models._ops.backend import merge_backends, record_backends
from seq_models._ops.streams import on_device
from seq_models._training.checkpoints import Checkpoint, Writer
from seq_models._training.group import Group
from seq_models._training.grouping import teams
from seq_models._training.state import Progress, RunState, Span
from seq_models._training.tensorboard import Log


@dataclass
class Loop:
    """Takes runs from their checkpoints through their lessons.

    `validated` and `finished` get the indices of runs, once their checkpoints are on their way to
    the disk and once they are there.
    """

    states: list[RunState]
    checkpoints: Mapping[RunState, Checkpoint]
    progress: Callable[[Progress], None] | None = None
    validated: Callable[[list[int]], None] | None = None
    finished: Callable[[list[int]], None] | None = None

    def run(self, device: str | torch.device, precision: str) -> None:
        self._device, self._precision = checked_device(device), resolve_precision(precision, device)
        self._done = self._shown = self._most = 0
        self._loss: float | None = None
        with (
            on_device(self._device),
            torch.enable_grad(),
            torch.autocast(self._device.type, enabled=False),
            Writer(background=self._device.type == "cuda") as self._writer,
            ExitStack() as stack,
        ):
            with Stopwatch.phase("storing"):
                for state, checkpoint in self.checkpoints.items():
                    checkpoint.restore(state, self._precision, any_precision=precision == "auto")
            for state in self.states:
                if precision == "auto" and state.steps_left():
                    merge_backends(state.backend, {"precision": self._precision})
            logged = [state for state in self.states if state.run.tensorboard is not None]
            self._logs = {state: stack.enter_context(closing(Log(state))) for state in logged}
            self._announce(self.states)
            self._recount()
            for kind, team in teams(self.states, self._device):
                self._train(kind, team)

    def _train(self, kind: type[Group], team: list[RunState]) -> None:
        while members := _next_members(team):
            if not self._fits(kind, members, team):
                warnings.warn(
                    f"A group of {len(members)} runs ran out of GPU memory. It goes on in two "
                    "halves, one after the other.",
                    RuntimeWarning,
                    stacklevel=2,
                )
                gc.collect()  # the error's traceback can tie the group's tensors into a cycle
                members = _next_members(team)
                dealt = [*members, *(state for state in team if state not in members)]
                self._train(kind, dealt[::2])
                self._train(kind, dealt[1::2])

    def _fits(self, kind: type[Group], members: list[RunState], team: list[RunState]) -> bool:
        """Train one group for as long as it goes on. False if it ran out of memory."""
        done, size = self._done, len(members)
        its_own = True  # an error of the caller's functions is not the group's
        try:
            with Stopwatch.phase("data"):
                group = kind(members, self._device, self._precision)
            with closing(group):
                while True:
                    with record_backends() as used:
                        spans = group.advance(self.progress and self._after_step)
                    its_own = False
                    self._end(spans, used)
                    done, its_own, members = self._done, True, _next_members(team)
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
            due = [state for state, span in spans.items() if state.end_span(span)]
            for state in spans:
                merge_backends(state.backend, used)
            for state in due:
                if state in self.checkpoints:
                    self._writer.submit(state, self.checkpoints[state].write(state))
                if state in self._logs:
                    self._logs[state].update(state)
            if self.validated is not None:
                self.validated([self.states.index(state) for state in due if not state.failure])
            self._announce(due)
        self._recount()

    def _announce(self, some: Sequence[RunState]) -> None:
        ended = [state for state in some if not state.steps_left()]
        if ended and self.finished is not None:
            self._writer.wait(ended)
            with Stopwatch.phase(OTHER):
                self.finished([self.states.index(state) for state in ended])

    def _after_step(self, runs: int, loss: float) -> None:
        self._done, self._loss = self._done + runs, loss
        self._report()

    def _recount(self) -> None:
        # The steps that a diverged run sat out stay counted, so that the count never falls.
        self._done = max(self._done, sum(state.steps_done() for state in self.states))
        self._most = self._done + sum(state.steps_left() for state in self.states)
        self._report()

    def _report(self) -> None:
        self._shown = max(self._shown, self._done)  # it stands still while a round is repeated
        if self.progress is not None:
            self.progress(Progress(self._shown, max(self._shown, self._most), self._loss))


def _next_members(team: Sequence[RunState]) -> list[RunState]:
    """Those of the earliest stage. A crash can leave some ahead on the same data, and they wait."""
    going = [state for state in team if state.steps_left()]
    stage = min((state.stage for state in going), default=0)
    going = [state for state in going if state.stage == stage]
    least = {id(s.lesson): s.steps for s in sorted(going, key=lambda s: -s.steps)}
    return [state for state in going if state.steps == least[id(state.lesson)]]
