"""A folder's results in memory, and their statistics over seeds."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.records import Metric, Result
from dfa_experiments._planning.resolve import show
from dfa_experiments._report.naming import SUBJECTS, differing, display_names, naming
from dfa_experiments._storage.config import Config, RunEntry
from dfa_experiments._storage.fidelity_definition import COLUMN
from dfa_experiments._storage.folder import Folder
from dfa_experiments._storage.migrations import keep_meanings_apart, measures_fidelity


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
    """The mean of each end."""
    paper: float | None
    percent: bool
    yes_no: bool


@dataclass(frozen=True)
class Variant:
    """The runs that differ in their seed alone."""

    settings: dict[str, Any]
    planned: int
    finished: list[StoredRun]
    names: Mapping[str, str]

    def summary(self, name: str) -> Summary | None:
        metrics = [run.result.metrics[name] for run in self.finished if name in run.result.metrics]
        values = [metric.value for metric in metrics if metric.value is not None]
        if not values:
            return None
        deviation = statistics.stdev(values) if len(values) > 1 else None
        interval = None
        if intervals := [metric.interval for metric in metrics if metric.interval]:
            low, high = map(statistics.fmean, zip(*intervals, strict=True))
            interval = low, high
        mean, first = statistics.fmean(values), metrics[0]
        yes_no = any(metric.yes_no for metric in metrics)
        return Summary(mean, deviation, len(values), interval, first.paper, first.percent, yes_no)

    def label(self, keys: Iterable[str]) -> str:
        return " ".join(f"{key}={self.shown(key)}" for key in keys if key in self.settings)

    def title(self, keys: Iterable[str]) -> str:
        """The label as prose has it: a model, a task or a language goes by its name alone."""
        own = [key for key in keys if key in self.settings]
        named = {key for key in own if key in SUBJECTS and isinstance(self.settings[key], str)}
        return ", ".join(self.shown(key) if key in named else self.label([key]) for key in own)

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
    def naming(self) -> list[str]:
        """Those of the `keys` that name a run. The others follow from them."""
        return naming([variant.settings for variant in self.variants], [*SUBJECTS, COLUMN])

    def naming_of(self, variants: Sequence[Variant], kept: Iterable[str] = ()) -> list[str]:
        """The settings that name some variants, or pooled ones, among themselves."""
        return naming([variant.settings for variant in variants], [*self.naming, *kept])

    @cached_property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for run in self.finished for name in run.result.metrics))

    @cached_property
    def variants(self) -> list[Variant]:
        finished = {run.entry.id: run for run in self.finished}
        alike: dict[str, list[RunEntry]] = {}
        for entry in self.config.runs:
            alike.setdefault(repr(sorted(columns(entry).items())), []).append(entry)
        values = {show(value) for entry in self.config.runs for value in columns(entry).values()}
        names = display_names(values, self.config.names)
        return [
            Variant(
                columns(same[0]),
                len(same),
                [finished[e.id] for e in same if e.id in finished],
                names,
            )
            for same in alike.values()
        ]

    def name(self, run: StoredRun) -> str:
        return f"{describe(run.entry, self.naming)} seed={run.entry.seed}".strip()

    @property
    def unfinished(self) -> int:
        return len(self.config.runs) - len(self.finished) - len(self.failed)

    @property
    def counting_asked(self) -> int:
        """How many runs have the older definition of fidelity."""
        return sum(run.entry.settings.get(COLUMN) == "with-asked" for run in self.finished)

    def caveat(self) -> str:
        """What a reader must know of such runs; empty if there are none."""
        if not self.counting_asked:
            return ""
        which = "These runs were"
        if COLUMN in self.keys:
            which = "The runs marked with-asked, which are never pooled with the others, were"
        return (
            f"{which} measured by version 0.1: their fidelities counted asked words, whose answers "
            "the extraction had used, and so may be too high. To measure them on unasked words, "
            "run the study in a new folder, or in its own with --remeasure."
        )

    def tally(self) -> str:
        text = f"{len(self.finished)} of {len(self.config.runs)} runs finished"
        for count, state in ((len(self.failed), "failed"), (self.unfinished, "unfinished")):
            text += f", {count} {state}" if count else ""
        return text + "."


def read_results(folder: Folder) -> Results:
    config = folder.config()
    if config is None:
        raise ExperimentError(
            f"{folder.path} is not a run folder: it has no config.json. "
            "Give the folder that `experiments run --out` wrote."
        )
    found = {e.id: result for e in config.runs if (result := folder.result(e.id))}
    keep_meanings_apart(found.values())
    if measures_fidelity(config, found.values()):
        runs = [_with_definition(entry, found.get(entry.id)) for entry in config.runs]
        config = config.model_copy(update={"runs": runs})
    stored = [StoredRun(entry, found[entry.id]) for entry in config.runs if entry.id in found]
    finished = [run for run in stored if run.result.error is None]
    return Results(folder, config, finished, [r for r in stored if r.result.error is not None])


def _with_definition(entry: RunEntry, result: Result | None) -> RunEntry:
    """As one more setting, it keeps the definitions apart wherever settings are kept apart."""
    stored = result.fidelity_definition if result and result.error is None else None
    return entry.model_copy(update={"settings": entry.settings | {COLUMN: stored or "unasked"}})


def columns(entry: RunEntry) -> dict[str, Any]:
    """A run's settings, and the version of its study if that is a user's."""
    return entry.settings | ({"study": entry.source} if entry.source else {})


def varying(entries: Sequence[RunEntry]) -> list[str]:
    return differing([columns(entry) for entry in entries])


def describe(entry: RunEntry, keys: Iterable[str]) -> str:
    settings = columns(entry)
    return " ".join(f"{key}={show(settings[key])}" for key in keys if key in settings)


def pooled(
    variants: Sequence[Variant], over: Sequence[str], at_least: Mapping[str, float]
) -> list[Variant]:
    """One variant for those that differ in `over` alone. A seed counts once all its runs do."""
    alike: dict[str, list[Variant]] = {}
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
        values = [m.value for m in found if m.value is not None]
        papers = [m.paper for m in found if m.value is not None and m.paper is not None]
        metrics[name] = Metric(
            value=fmean(values) if values else None,
            paper=fmean(papers) if papers and len(papers) == len(values) else None,
            percent=found[0].percent or any(metric.yes_no for metric in found),
        )
    return Result(metrics=metrics)
