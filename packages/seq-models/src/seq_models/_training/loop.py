"""The one training loop: spans of steps, each followed by a validation where one is due."""

from collections.abc import Callable, Iterable, Sequence

from seq_models._base.seeding import seeded
from seq_models._ops.backend import merge_backends, record_backends
from seq_models._training.group import Group
from seq_models._training.lesson import Lesson
from seq_models._training.results import Progress
from seq_models._training.starting import require_sizes
from seq_models._training.state import RunState

MakeGroup = Callable[[list[RunState], Lesson], Group]


class Loop:
    """Takes runs through their lessons. `validated` gets each run when it is worth storing."""

    def __init__(
        self,
        states: Sequence[RunState],
        lessons: Sequence[Lesson],
        validated: Callable[[RunState], None],
        progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self._states, self._lessons = states, lessons
        self._validated, self._progress = validated, progress
        self._done = self._most = 0
        self._loss: float | None = None

    def run(self, teams: Iterable[tuple[MakeGroup, list[RunState]]]) -> None:
        self._recount()
        for make_group, team in teams:
            for lesson in self._lessons:
                while members := _furthest_behind(team, lesson):
                    _check_fresh_data(members[0], lesson)
                    self._until_it_changes(make_group(members, lesson), team)

    def _until_it_changes(self, group: Group, team: Sequence[RunState]) -> None:
        """Another group then takes over, so that no work goes to a run that has left."""
        lesson, first = group.lesson, group.states[0]
        while (
            _furthest_behind(team, lesson) == group.states
            and lesson.sampler.data(first.steps // lesson.steps_per_epoch) is group.data
        ):
            with record_backends() as used:
                curves = group.advance(
                    self._progress and (lambda loss: self._step(len(group.states), loss))
                )
            for state, of_run in zip(group.states, curves, strict=True):
                merge_backends(state.backend, used)
                if state.end_span(lesson, of_run):
                    self._validated(state)
            self._recount()

    def _step(self, runs: int, loss: float) -> None:
        self._done, self._loss = self._done + runs, loss
        self._report()

    def _recount(self) -> None:
        # The steps that a diverged run sat out stay counted, so that the count never falls.
        self._done = max(self._done, sum(state.steps_done() for state in self._states))
        self._most = self._done + sum(state.steps_left(self._lessons) for state in self._states)
        self._report()

    def _report(self) -> None:
        if self._progress is not None:
            self._progress(Progress(self._done, self._most, self._loss))


def _furthest_behind(team: Sequence[RunState], lesson: Lesson) -> list[RunState]:
    """A crash between two checkpoints can leave some runs a span ahead. They wait."""
    members = [state for state in team if state.is_in(lesson)]
    least = min((state.steps for state in members), default=0)
    return [state for state in members if state.steps == least]


def _check_fresh_data(state: RunState, lesson: Lesson) -> None:
    data = lesson.sampler.data(state.steps // lesson.steps_per_epoch)
    if data is not lesson.sampler.data(0):
        device = next(state.model.parameters()).device
        with seeded(0, device):
            require_sizes(state.model, data, device)
