"""A folder's results in memory, and their statistics over seeds."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, Self

from dfa_experiments._api.views import Answer, Plot
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.intervals import Figure, packed
from dfa_experiments._base.records import Metric, Result
from dfa_experiments._planning.resolve import show
from dfa_experiments._planning.tuning import STEERING, best_of
from dfa_experiments._report.naming import SUBJECTS, differing, display_names, matching, naming
from dfa_experiments._storage.config import Config, RunEntry
from dfa_experiments._storage.folder import Folder
from dfa_experiments._storage.migrations import FIDELITY, caveat
from dfa_experiments._tasks.registry import unused_settings


@dataclass(frozen=True)
class StoredRun:
    entry: RunEntry
    result: Result


@dataclass(frozen=True)
class Summary:
    mean: float
    deviation: float | None
    """The sample standard deviation, which one seed does not have."""
    count: int
    interval: tuple[float, float] | None
    """At 95%, over the rows and the seeds together."""
    paper: float | None
    percent: bool
    yes_no: bool


@dataclass(frozen=True)
class Variant:
    """The runs that differ in their seed alone.

    Attributes:
        tried: Among how many variants, itself included, the choice on validation was made.
    """

    settings: dict[str, Any]
    planned: int
    finished: list[StoredRun]
    names: Mapping[str, str]
    chosen: bool = True
    tried: int = 1

    @cached_property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for run in self.finished for name in run.result.metrics))

    def having(self, metrics: Sequence[str]) -> Self:
        """With only the seeds that have a value for each."""
        whole = [run for run in self.finished if all(_valued([run], name) for name in metrics)]
        return replace(self, finished=whole)

    def figure(self, name: str) -> Figure:
        return Figure.of(_valued(self.finished, name))

    def summary(self, name: str) -> Summary | None:
        if name not in self._summaries:
            self._summaries[name] = _summary(_valued(self.finished, name))
        return self._summaries[name]

    @cached_property
    def _summaries(self) -> dict[str, Summary | None]:
        return {}

    def reaches(self, at_least: Mapping[str, float]) -> bool:
        return all((s := self.summary(name)) and s.mean >= v for name, v in at_least.items())

    def label(self, keys: Iterable[str]) -> str:
        return " ".join(f"{key}={self.shown(key)}" for key in keys if key in self.settings)

    def title(self, keys: Iterable[str]) -> str:
        """The label as prose has it: a model or a task goes by its name, with its options."""
        own = [key for key in keys if key in self.settings]
        named = [key for key in own if key in SUBJECTS and isinstance(self.settings[key], str)]
        parts = {key: self.shown(key) if key in named else self.label([key]) for key in own}
        for name in named:
            options = [parts.pop(key) for key in own if key.startswith(f"{name}.")]
            inside = ", ".join(option.removeprefix(f"{name}.") for option in options)
            parts[name] += f" ({inside})" * bool(options)
        return ", ".join(parts.values())

    def shown(self, key: str) -> str:
        text = show(self.settings.get(key, ""))
        return "none" if text == "[]" else self.names.get(text, text)


@dataclass(frozen=True)
class Results:
    folder: Folder
    config: Config
    finished: list[StoredRun]
    failed: list[StoredRun]

    @cached_property
    def keys(self) -> list[str]:
        """The settings that differ between runs."""
        return varying(self.config.runs)

    @cached_property
    def tuned(self) -> list[str]:
        """The settings that were chosen on validation."""
        rivals = [variant.settings for variant in self.every_variant if variant.tried > 1]
        return [key for key in differing(rivals) if key in self._steering]

    @cached_property
    def naming(self) -> list[str]:
        """Those of the `keys` that name a chosen run. The others follow from them."""
        given = (text for command in self.config.commands for text in command.overrides)
        models = " ".join(text for text in given if text.startswith("model="))
        own = [f"model.{option}" for option in re.findall(r"[(,]\s*(\w+)=", models)]
        return self._naming(self.variants, [*SUBJECTS, FIDELITY, *own])

    def naming_of(self, variants: Sequence[Variant], kept: Iterable[str] = ()) -> list[str]:
        """The settings that name some variants, or pooled ones, among themselves."""
        return self._naming(variants, [*self.naming, *kept])

    def _naming(self, variants: Sequence[Variant], kept: list[str]) -> list[str]:
        hidden = {*self.tuned} - {*kept}
        rows = [{k: v for k, v in own.settings.items() if k not in hidden} for own in variants]
        whole = len(set(map(repr, rows))) == len(rows)
        return naming(rows if whole else [variant.settings for variant in variants], kept)

    @cached_property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for run in self.finished for name in run.result.metrics))

    @cached_property
    def variants(self) -> list[Variant]:
        """Those that the answers, tables and plots use."""
        return [variant for variant in self.every_variant if variant.chosen]

    @cached_property
    def _steering(self) -> list[str]:
        """A view that plots or ranks such a setting alone makes it a subject too."""
        subject = [*self.config.subject]
        for view in self.config.views:
            if isinstance(view, Plot):
                subject += [view.x, view.by or ""]
            elif isinstance(view, Answer) and {*view.over} <= {*STEERING}:
                subject += view.over
        return [key for key in STEERING if key not in subject]

    @cached_property
    def every_variant(self) -> list[Variant]:
        finished = {run.entry.id: run for run in self.finished}
        alike: dict[str, list[RunEntry]] = {}
        for entry in self.config.runs:
            alike.setdefault(repr(sorted(columns(entry).items())), []).append(entry)
        values = {show(value) for entry in self.config.runs for value in columns(entry).values()}
        names = display_names(values, self.config.names)
        rivals: dict[str, list[Variant]] = {}
        for same in alike.values():
            settings, runs = columns(same[0]), [finished[e.id] for e in same if e.id in finished]
            case = repr(sorted(item for item in settings.items() if item[0] not in self._steering))
            rivals.setdefault(case, []).append(Variant(settings, len(same), runs, names))
        return [variant for own in rivals.values() for variant in _with_choice(own)]

    def name(self, run: StoredRun) -> str:
        keys = dict.fromkeys([*self.naming, *self.tuned])
        return f"{describe(run.entry, keys)} seed={run.entry.seed}".strip()

    @cached_property
    def chosen_runs(self) -> list[StoredRun]:
        return [run for variant in self.variants for run in variant.finished]

    @property
    def unfinished(self) -> int:
        return len(self.config.runs) - len(self.finished) - len(self.failed)

    def caveat(self) -> str:
        return caveat(self.config)

    def tally(self) -> str:
        text = f"{len(self.finished)} of {len(self.config.runs)} runs finished"
        for count, state in ((len(self.failed), "failed"), (self.unfinished, "unfinished")):
            text += f", {count} {state}" if count else ""
        return text + "."


def _with_choice(rivals: list[Variant]) -> list[Variant]:
    rising = sorted(rivals, key=lambda v: lr if type(lr := v.settings.get("lr")) is float else 0)
    best = best_of([[run.result for run in variant.finished] for variant in rising])
    if best is None:
        return rivals
    return [replace(v, chosen=at == best, tried=len(rivals)) for at, v in enumerate(rising)]


def _valued(runs: Iterable[StoredRun], name: str) -> list[Metric]:
    found = (run.result.metrics.get(name) or run.result.training.get(name) for run in runs)
    return [metric for metric in found if metric and metric.value is not None]


def _summary(metrics: list[Metric]) -> Summary | None:
    if not metrics:
        return None
    figure, first, count = Figure.of(metrics), metrics[0], len(metrics)
    deviation = stdev(figure.seeds.tolist()) if count > 1 else None
    interval = (count == 1 and first.interval) or figure.interval()
    yes_no = any(metric.yes_no for metric in metrics)
    return Summary(figure.mean, deviation, count, interval, first.paper, first.percent, yes_no)


def read_results(folder: Folder) -> Results:
    config = folder.config()
    if config is None:
        raise ExperimentError(
            f"{folder.path} is not a run folder: it has no config.json. "
            "Give the folder that `experiments run --out` wrote."
        )
    config, found = folder.results(config)
    stored = [StoredRun(entry, found[entry.id]) for entry in config.runs if entry.id in found]
    finished = [run for run in stored if run.result.error is None]
    return Results(folder, config, finished, [r for r in stored if r.result.error is not None])


def columns(entry: RunEntry) -> dict[str, Any]:
    """A run's settings, and the version of its study if that is a user's."""
    return entry.settings | ({"study": entry.source} if entry.source else {})


def unused_by(settings: Mapping[str, Any]) -> list[str]:
    """The training settings of a stored run that made no difference to it."""
    if not {"task", "curriculum", "stage_gap"} <= settings.keys():
        return []
    unused = {
        "epochs": settings.get("max_steps") is not None,
        "stage_gap": not settings["curriculum"],
        "decay_all": not settings.get("weight_decay"),
        "snapshots": not settings.get("snapshots"),
    } | {key: settings.get(key) is None for key in ("parameters", "snapshot")}
    return [*unused_settings(settings), *(key for key in unused if unused[key])]


def varying(entries: Sequence[RunEntry]) -> list[str]:
    return differing([columns(entry) for entry in entries])


def describe(entry: RunEntry, keys: Iterable[str]) -> str:
    settings = columns(entry)
    return " ".join(f"{key}={show(settings[key])}" for key in keys if key in settings)


def pooled(
    results: Results,
    variants: Sequence[Variant],
    over: Sequence[str],
    at_least: Mapping[str, float],
) -> list[Variant]:
    """One variant for those that differ in `over` alone. A seed counts once all its runs do."""
    over, alike = [*matching(over, results.keys), *results.tuned], dict[str, list[Variant]]()
    for variant in variants:
        rest = [key for key in variant.settings if key not in over]
        alike.setdefault(variant.label(rest), []).append(variant)
    return [_merged(same, over, at_least) for same in alike.values()]


def _merged(variants: list[Variant], over: Sequence[str], at_least: Mapping[str, float]) -> Variant:
    by_seed: dict[int, list[StoredRun]] = {}
    for run in (run for variant in variants for run in variant.finished):
        by_seed.setdefault(run.entry.seed, []).append(run)
    means = [
        StoredRun(runs[0].entry, _mean([r.result for r in runs if _reaches(r.result, at_least)]))
        for runs in by_seed.values()
        if len(runs) == len(variants)
    ]
    settings = {key: value for key, value in variants[0].settings.items() if key not in over}
    return Variant(settings, max(variant.planned for variant in variants), means, variants[0].names)


def _reaches(result: Result, at_least: Mapping[str, float]) -> bool:
    values = {name: metric.value for name, metric in result.metrics.items()}
    return all((v := values.get(name)) is not None and v >= at_least[name] for name in at_least)


def _mean(results: list[Result]) -> Result:
    """A paper's mean stands beside ours only where it has a figure for every run."""
    metrics = {}
    for name in dict.fromkeys(name for result in results for name in result.metrics):
        found = [result.metrics[name] for result in results if name in result.metrics]
        valued = [metric for metric in found if metric.value is not None]
        papers = [metric.paper for metric in valued if metric.paper is not None]
        metrics[name] = mean = Metric(
            value=None,
            paper=fmean(papers) if papers and len(papers) == len(valued) else None,
            percent=found[0].percent or any(metric.yes_no for metric in found),
        )
        if valued:
            figure = Figure.of(valued)
            mean.value = figure.mean
            mean.samples = None if figure.rows is None else packed(figure.mean + figure.rows)
            mean.interval = replace(figure, seeds=figure.seeds.mean(keepdims=True)).interval()
    return Result(metrics=metrics)
