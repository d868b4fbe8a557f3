"""What a study's `measure` is handed: one run, to ask for models and to record on."""

import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from dfa_core import DFA, MooreMachine, ProbabilisticAutomaton, atomic_write, save
from dfa_experiments._api.cohort import current_cohort
from dfa_experiments._api.work import Progress, T, Work
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.records import Curve, Exhibit, Metric, Prompt, Result

if TYPE_CHECKING:
    from lstar_extract import ProbabilisticResult
    from lstar_extract import Result as Extraction

_MOST_TARGETS = 100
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
        return cohort.take(work) if cohort else work.open(self._models[work.key], self.device)

    def record(
        self,
        name: str,
        value: SupportsFloat,
        *,
        interval: tuple[float, float] | None = None,
        paper: float | None = None,
        percent: bool = False,
    ) -> None:
        """Stores a metric, with its confidence interval and a paper's figure to stand beside it.

        `percent` shows a fraction as a percentage in the report, and a bool is shown as yes or no.
        NaN means not measured. Raises ExperimentError for a name that the run has recorded already.
        """
        if name in self._result.metrics:
            raise ExperimentError(f"The metric {name!r} is recorded twice in one run.")
        if interval is not None and not all(map(math.isfinite, (value, *interval))):
            interval = None
        self._result.metrics[name] = Metric(
            value=_finite(value),
            interval=interval,
            paper=paper,
            percent=percent,
            yes_no=isinstance(value, bool | np.bool_),
        )

    def curve(
        self,
        name: str,
        x: Iterable[SupportsFloat],
        y: Iterable[SupportsFloat],
        *,
        percent: bool = False,
    ) -> None:
        """Stores a curve for the `Curves` views. `percent` draws fractions as percentages.

        Raises ValueError if the lengths differ.
        """
        points = [(float(a), _finite(b)) for a, b in zip(x, y, strict=True) if math.isfinite(a)]
        self._result.curves[name] = Curve(
            x=[a for a, _ in points], y=[b for _, b in points], percent=percent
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
        automaton: DFA | MooreMachine | ProbabilisticAutomaton,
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

    def matrix(self, title: str, values: ArrayLike, *, x: str = "", y: str = "") -> None:
        """Stores a [rows, columns] array as `.npy` and draws it. `x` and `y` label the axes."""
        array, buffer = np.asarray(values, dtype=np.float32), io.BytesIO()
        if array.ndim != 2 or not array.size:
            raise ExperimentError(f"The matrix {title!r} has shape {array.shape}; it needs 2 axes.")
        np.save(buffer, array)
        path = self._next_file("matrix", "npy")
        with atomic_write(path) as file:
            file.write(buffer.getvalue())
        self._result.exhibits.append(
            Exhibit(kind="matrix", title=title, content=path.name, axes=(x, y))
        )

    def extraction(self, title: str, result: "Extraction | ProbabilisticResult") -> None:
        """Stores a whole result of `lstar_extract`, and shows its own report inside the study's."""
        name = f"extraction-{len(self._result.exhibits)}"
        result.save(self.folder / name)
        self._result.exhibits.append(Exhibit(kind="extraction", title=title, content=name))

    def _next_file(self, stem: str, suffix: str) -> Path:
        return self.folder / f"{stem}-{len(self._result.exhibits)}.{suffix}"


def _shortened(tokens: Sequence[str], kept: int) -> list[str]:
    left_out = len(tokens) - 2 * kept
    if left_out > 1:
        tokens = [*tokens[:kept], f"… {left_out:,} more tokens …", *tokens[len(tokens) - kept :]]
    return list(map(str, tokens))


def _finite(value: SupportsFloat) -> float | None:
    return float(value) if math.isfinite(value) else None
