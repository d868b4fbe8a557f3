"""Means over a setting, such as over all languages, taken within each seed."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from dfa_experiments._base.records import Metric, Result
from dfa_experiments._report.results import StoredRun, Variant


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
