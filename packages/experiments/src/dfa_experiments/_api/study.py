"""What a study is: what to run, what to measure and what to draw."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from dfa_experiments._api.run import Run
from dfa_experiments._api.settings import S
from dfa_experiments._api.views import View
from dfa_experiments._api.work import Work


class Preset:
    """The runs of a study before any override.

    Each grid maps settings to values, and a list sweeps its setting. The runs are every
    combination in every grid, on seeds 0 to `seeds` - 1.

    An override applies to every grid, but for one of the setting `by`: its value picks the grids
    that have that value, and a new value takes the first grid, less that grid's `by.*` options.
    Among the grids of one value, a `by.*` option likewise picks those that have it, if any do.

    `recipes` gives the settings that go with a value of `by`. A new value that has a recipe takes
    it, in place of the recipe that the first grid follows. What the grid sweeps stays swept.
    `groups` gives names that an override may use for several values of `by`.
    """

    def __init__(
        self,
        *grids: Mapping[str, object],
        seeds: int = 1,
        by: str = "model",
        recipes: Mapping[str, Mapping[str, object]] | None = None,
        groups: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.grids = grids or ({},)
        self.seeds = seeds
        self.by = by
        self.recipes = recipes or {}
        self.groups = groups or {}


@dataclass(frozen=True, kw_only=True)
class Study(Generic[S]):
    """A study that `experiments run` can run.

    Attributes:
        name: What its run folders are marked with.
        summary: One sentence, for the list and the report.
        settings: Its subclass of `Settings`.
        measure: Called once for each combination of settings and seed; records on the `Run`.
        needs: The trained models that a run will ask for. They are trained first, once each, and
            together where they share a shape.
        quick: The default preset, which takes minutes on a laptop.
        paper: The full-size preset.
        views: The report's introduction, answers, tables and plots. Without a `Table`, one shows
            every metric.
        names: What the report shows in place of a setting's value, such as a model's name.
        subject: Settings such as `lr`, if they are what the study is about. The report then shows
            all their values, and does not choose one on validation.
        measure_on_cpu: Whether `measure` is work for a CPU, as an extraction is. While a GPU
            trains, the spare cores then measure, and `Run.device` is "cpu".
    """

    name: str
    summary: str
    settings: type[S]
    measure: Callable[[S, Run], None]
    needs: Callable[[S, int], Sequence[Work[Any]]] = lambda settings, seed: ()
    quick: Preset = Preset()  # noqa: RUF009
    paper: Preset = Preset()  # noqa: RUF009
    views: Sequence[View] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    subject: tuple[str, ...] = ()
    measure_on_cpu: bool = False
