"""What a study's `measure` is handed: one run, to ask for models and to record on."""

import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from dfa_core import Automaton, MemoryAutomaton, ProbabilisticAutomaton, atomic_write, save
from dfa_experiments._api.cohort import current_cohort
from dfa_experiments._api.work import Progress, T, Work
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.intervals import Figure, packed
from dfa_experiments._base.records import Curve, Exhibit, Metric, Prompt, Result

if TYPE_CHECKING:
    from lstar_extract import ProbabilisticResult
    from lstar_extract import Result as Extraction

_MOST_TARGETS = 100
_MOST_TICKS = 150
_KEPT_AT_EACH_END = 400  # of a stretch of tokens that has no target


class Run:
    """One combination of settings on one seed. The runner makes it.

    Attributes:
        seed: The seed of all that the run draws.
        device: The torch device to work on.
        folder: The run's own folder, for any further files.
        progress: Call it with a label, the steps done and the steps in all.
    """

    def __init__(
        self, seed: int, device: str, folder: Path, models: Mapping[str, Path], progress: Progress
    ) -> None:
        self.seed = seed
        self.device = device
        self.folder = folder
        self.progress = progress
        self._models = models
        self._result = Result(models=list(models))

    def trained(self, work: Work[T]) -> T:
        """The outcome of a training. Raises ExperimentError unless the study's `needs` has it."""
        if work.key not in self._models:
            raise ExperimentError(
                f"The run asked for {work.describe()}, which the study's `needs` does not return."
            )
        cohort = current_cohort()
        outcome = cohort.take(work) if cohort else work.open(self._models[work.key], self.device)
        self._result.training = self._result.training or {
            name: Metric(value=_finite(value), percent=name.endswith("accuracy"))
            for name, value in work.figures(outcome).items()
        }
        return work.picked(outcome)

    def record(
        self,
        name: str,
        value: SupportsFloat,
        *,
        samples: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        interval: tuple[float, float] | None = None,
        paper: float | None = None,
        percent: bool = False,
    ) -> None:
        """Stores a metric, with what is known of its uncertainty and a paper's figure for it.

        `samples` has its value for each test row, and `value` is their mean, under the `weights`
        if rows count unequally. Verdicts rest on the samples, or else on a 95% `interval`.

        `percent` shows a fraction as a percentage in the report, and a bool is shown as yes or no.
        NaN means not measured. Raises ExperimentError for a name that the run has recorded already,
        or for samples of which the value cannot be a mean.
        """
        if name in self._result.metrics:
            raise ExperimentError(f"The metric {name!r} is recorded twice in one run.")
        if interval is not None and not all(map(math.isfinite, (value, *interval))):
            interval = None
        metric = Metric(
            value=_finite(value),
            interval=interval,
            paper=paper,
            percent=percent,
            yes_no=isinstance(value, bool | np.bool_),
        )
        if samples is not None and metric.value is not None and not metric.yes_no:
            metric.samples, metric.weights = _packed(name, metric.value, samples, weights)
            metric.interval = interval or Figure.of([metric]).interval()
        self._result.metrics[name] = metric

    def curve(
        self,
        name: str,
        x: Iterable[SupportsFloat],
        y: Iterable[SupportsFloat],
        *,
        percent: bool = False,
        trained: tuple[float, float] | None = None,
    ) -> None:
        """Stores a curve for the `Curves` views. `percent` draws fractions as percentages.

        `trained` is the range of x that training covered, which the plot shades. Raises
        ValueError if the lengths differ.
        """
        points = [(float(a), _finite(b)) for a, b in zip(x, y, strict=True) if math.isfinite(a)]
        self._result.curves[name] = Curve(
            x=[a for a, _ in points], y=[b for _, b in points], percent=percent, trained=trained
        )

    def prompt(
        self,
        title: str,
        tokens: Sequence[str],
        targets: Mapping[int, str],
        *,
        mistakes: Mapping[int, str] | None = None,
        note: str = "",
    ) -> None:
        """Stores one input of the model. The top of the report shows those of one run.

        `targets` has the right answer at each scored token, by the token's index, and `mistakes`
        has the model's answer wherever that is wrong. A very long prompt is shortened. Raises
        ExperimentError for an index outside the tokens, or a mistake without a target.
        """
        mistakes = mistakes or {}
        if stray := [at for at in targets if at not in range(len(tokens))]:
            raise ExperimentError(f"{title!r} has {len(tokens)} tokens, and none at {stray[0]}.")
        if stray := [at for at in mistakes if at not in targets]:
            raise ExperimentError(f"{title!r} has a mistake at {stray[0]}, where it has no target.")
        prompt, start = Prompt(title=title, note=note, tokens=[], targets={}), 0
        for at in sorted(targets)[:_MOST_TARGETS]:
            prompt.tokens += _shortened(tokens[start : at + 1], _KEPT_AT_EACH_END)
            prompt.targets[len(prompt.tokens) - 1] = str(targets[at])
            if at in mistakes:
                prompt.mistakes[len(prompt.tokens) - 1] = str(mistakes[at])
            start = at + 1
        prompt.tokens += _shortened(
            tokens[start:], 0 if len(targets) > _MOST_TARGETS else _KEPT_AT_EACH_END
        )
        self._result.prompts.append(prompt)

    def note(self, title: str, text: str) -> None:
        """Shows plain text in the report."""
        self._result.exhibits.append(Exhibit(kind="text", title=title, content=text))

    def automaton(
        self,
        title: str,
        automaton: Automaton | MemoryAutomaton | ProbabilisticAutomaton,
        *,
        marked: Iterable[tuple[int, str]] = (),
    ) -> None:
        """Stores an automaton as JSON and draws it, the `marked` (state, symbol) edges in red.

        Raises ExperimentError for an edge that the automaton lacks.
        """
        marked = list(marked)
        for state, symbol in marked:
            if state not in range(automaton.num_states) or symbol not in automaton.alphabet:
                raise ExperimentError(f"{title!r} has no edge from state {state} on {symbol!r}.")
        path = self._next_file("automaton", "json")
        save(automaton, path)
        self._result.exhibits.append(
            Exhibit(kind="automaton", title=title, content=path.name, marked=marked)
        )

    def matrix(
        self,
        title: str,
        values: ArrayLike,
        *,
        x: str = "",
        y: str = "",
        columns: Sequence[str] = (),
        rows: Sequence[str] = (),
    ) -> None:
        """Stores a [rows, columns] array as `.npy` and draws it.

        `x` and `y` label the axes, and `columns` and `rows` the ticks, if there are few enough.
        """
        array, buffer = np.asarray(values, dtype=np.float32), io.BytesIO()
        if array.ndim != 2 or not array.size:
            raise ExperimentError(f"The matrix {title!r} has shape {array.shape}; it needs 2 axes.")
        np.save(buffer, array)
        path = self._next_file("matrix", "npy")
        with atomic_write(path) as file:
            file.write(buffer.getvalue())
        across, down = (list(map(str, own)) * (len(own) <= _MOST_TICKS) for own in (columns, rows))
        self._result.exhibits.append(
            Exhibit(
                kind="matrix", title=title, content=path.name, axes=(x, y), ticks=(across, down)
            )
        )

    def extraction(self, title: str, result: "Extraction | ProbabilisticResult") -> None:
        """Stores a whole result of `lstar_extract`, and shows its own report inside the study's."""
        name = f"extraction-{len(self._result.exhibits)}"
        result.save(self.folder / name)
        self._result.exhibits.append(Exhibit(kind="extraction", title=title, content=name))

    def _next_file(self, stem: str, suffix: str) -> Path:
        return self.folder / f"{stem}-{len(self._result.exhibits)}.{suffix}"


def _packed(
    name: str, value: float, samples: ArrayLike, weights: ArrayLike | None
) -> tuple[str, str | None]:
    rows = np.asarray(samples, float)
    shares = np.ones(rows.shape) if weights is None else np.asarray(weights, float)
    slack = 1e-5 * max(1, abs(value))
    if rows.ndim != 1 or not rows.size:
        fault = f"one number for each test row, and they have the shape {rows.shape}"
    elif shares.shape != rows.shape or not (shares.min() >= 0 and 0 < shares.sum() < math.inf):
        fault = "as many as its weights, which must be at least 0 and not all 0"
    elif not np.isfinite(rows).all():
        fault = "finite. Leave out the rows that have no value"
    elif not rows.min() - slack <= value <= rows.max() + slack:
        fault = f"in the unit of its value, {value:g}, but span {rows.min():g} to {rows.max():g}"
    else:
        return packed(rows), packed(shares) if np.ptp(shares) else None
    raise ExperimentError(f"The samples of {name!r} must be {fault}.")


def _shortened(tokens: Sequence[str], kept: int) -> list[str]:
    left_out = len(tokens) - 2 * kept
    if left_out > 1:
        tokens = [*tokens[:kept], f"… {left_out:,} more tokens …", *tokens[len(tokens) - kept :]]
    return list(map(str, tokens))


def _finite(value: SupportsFloat) -> float | None:
    return float(value) if math.isfinite(value) else None
