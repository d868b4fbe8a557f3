"""How one combination of settings fares on the question of an `Answer`."""

import math
from dataclasses import dataclass, replace

from dfa_experiments._api.views import Answer
from dfa_experiments._report.names import matching
from dfa_experiments._report.numbers import Format
from dfa_experiments._report.results import Variant


@dataclass(frozen=True)
class Case:
    variant: Variant
    name: str
    metric: str
    figures: str
    lead: float
    """How far it is on the good side of its hardest bar, or of zero."""
    met: bool

    @property
    def text(self) -> str:
        return f"{self.name}: {self.figures}." if self.name else f"{self.figures}."


@dataclass(frozen=True)
class Bar:
    level: float | list[str]
    """A number, or the metrics of which the best counts."""
    strict: bool


def bars_of(view: Answer, metric: str, variant: Variant) -> list[Bar] | None:
    """None if the variant's runs do not record the metric, or a bar."""
    recorded = dict.fromkeys(name for run in variant.finished for name in run.result.metrics)
    bars = []
    for given, strict in ((view.reaches, False), (view.beats, True)):
        if isinstance(given, str):
            if view.metric.endswith("*") and given.endswith("*"):
                given = given[:-1] + metric.removeprefix(view.metric[:-1])
            bars.append(Bar(matching([given], recorded), strict))
        elif given is not None:
            bars.append(Bar(given, strict))
    return bars if metric in recorded and all(bar.level != [] for bar in bars) else None


def judged(view: Answer, variant: Variant, metric: str, bars: list[Bar], name: str) -> Case | None:
    """By the seeds that have a value for the metric and for each bar. None if there are none."""
    sign = -1 if view.lowest else 1

    def score(own: Variant, metric: str) -> float:
        return sign * summary.mean if (summary := own.summary(metric)) else math.nan

    def best(own: Variant, metrics: list[str]) -> str:
        return max(filter(own.summary, metrics), key=lambda m: score(own, m), default=metrics[0])

    def lead(own: Variant, bar: Bar) -> float:
        level = bar.level
        return score(own, metric) - (
            score(own, best(own, level)) if isinstance(level, list) else sign * level
        )

    def meets(own: Variant) -> bool:
        leads = ((round(lead(own, bar), 12), bar.strict) for bar in bars)
        return all(by > view.margin if strict else by >= -view.margin for by, strict in leads)

    seeds = [replace(variant, finished=[run]) for run in variant.finished]
    seeds = [
        s for s in seeds if s.summary(metric) and not any(math.isnan(lead(s, b)) for b in bars)
    ]
    if not seeds:
        return None
    variant = replace(variant, finished=[seed.finished[0] for seed in seeds])
    compared = [metric, *(best(variant, b.level) for b in bars if isinstance(b.level, list))]
    figures = _figures(variant, compared, view.also)
    asides = [f"from {len(seeds)} of {variant.planned} seeds"] * (len(seeds) < variant.planned)
    if 0 < (good := sum(map(meets, seeds))) < len(seeds):
        asides.append(f"yes for {good} of {len(seeds)} seeds taken alone")
    figures += f" ({'; '.join(asides)})" if asides else ""
    ahead = min((lead(variant, bar) for bar in bars), default=score(variant, metric))
    return Case(variant, name, metric, figures, ahead, meets(variant))


def _figures(variant: Variant, compared: list[str], also: tuple[str, ...]) -> str:
    """A metric that is itself yes or no would only repeat the answer."""
    quoted = {name: s for name in (*compared, *also) if (s := variant.summary(name))}
    shared = Format.of(quoted[name] for name in compared)
    if quoted[compared[0]].yes_no and len(quoted) > 1:
        del quoted[compared[0]]
    return "; ".join(
        f"{name} = {(shared if name in compared else Format.of([summary])).mean(summary)}"
        for name, summary in quoted.items()
    )
