"""Tables of text, for the page and the terminal alike."""

import math
from dataclasses import dataclass

from dfa_experiments._api.views import Table
from dfa_experiments._report.names import matching
from dfa_experiments._report.pooling import pooled
from dfa_experiments._report.results import Results, Summary, Variant, differing, naming


@dataclass(frozen=True)
class TextTable:
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    labels: int
    """How many leading columns name the row. The rest are figures."""


def make_tables(results: Results) -> list[TextTable]:
    views = [view for view in results.config.views if isinstance(view, Table)]
    tables = (_table(results, view) for view in views or [Table(title="Results")])
    return [table for table in tables if table is not None]


def _table(results: Results, view: Table) -> TextTable | None:
    unwanted = matching(view.without, results.metrics)
    names = [n for n in matching(view.metrics or ["*"], results.metrics) if n not in unwanted]
    if not names:
        return None
    # A row goes only if it has finished without these metrics; one that awaits them stays.
    variants = [
        variant
        for variant in results.variants
        if not variant.finished
        or any(n in r.result.metrics for r in variant.finished for n in names)
    ]
    if view.pool:
        variants = pooled(variants, matching(view.pool, results.keys), view.at_least)
    keys = differing([variant.settings for variant in variants])
    if not view.pool:
        variants = _chosen(view, variants, keys)
    if view.named_by:
        keys = naming([variants], view.named_by)
    if not variants and view.at_least:
        bars = " and ".join(f"{name} {least:g}" for name, least in view.at_least.items())
        return TextTable(view.title, view.note, ["result"], [[f"Nothing reaches {bars}."]], 1)
    if not keys and variants:
        return _row_per_metric(view, variants[0], names)
    return _row_per_variant(view, variants, names, keys)


def _chosen(view: Table, variants: list[Variant], keys: list[str]) -> list[Variant]:
    def mean(variant: Variant, name: str, sign: int = 1) -> float:
        summary = variant.summary(name)
        return sign * summary.mean if summary else -math.inf

    def rank(variant: Variant) -> tuple[float, ...]:
        """A variant that lost a seed cannot beat one that has them all."""
        whole = len(variant.finished) == variant.planned
        best = mean(variant, view.best or "", -1 if view.lowest else 1)
        return whole, best, *(mean(variant, name) for name in view.at_least)

    rivals: dict[str, list[Variant]] = {}
    for variant in variants:
        if all(mean(variant, name) >= least for name, least in view.at_least.items()):
            within = [key for key in keys if view.best is None or key not in view.over]
            rivals.setdefault(variant.label(within), []).append(variant)
    return [max(group, key=rank) for group in rivals.values()]


def _row_per_metric(view: Table, variant: Variant, names: list[str]) -> TextTable:
    rows = []
    for name in names:
        summary = variant.summary(name)
        if summary is None:
            rows.append([name, "-", "-", _seeds(0, variant), ""])
        else:
            deviation = "-" if summary.deviation is None else _number(summary.deviation, summary)
            mean = _number(summary.mean, summary) + _interval(summary)
            rows.append([name, mean, deviation, _seeds(summary.count, variant), _paper(summary)])
    width = 5 if any(row[4] for row in rows) else 4
    header = ["metric", "mean", "deviation", "seeds", "paper"][:width]
    return TextTable(view.title, view.note, header, [row[:width] for row in rows], 1)


def _row_per_variant(
    view: Table, variants: list[Variant], names: list[str], keys: list[str]
) -> TextTable:
    header = [*keys, "seeds"]
    rows = [[*map(v.shown, keys), _seeds(len(v.finished), v)] for v in variants]
    for name in names:
        summaries = [variant.summary(name) for variant in variants]
        cited = any(summary and summary.paper is not None for summary in summaries)
        header += [name, "paper"] if cited else [name]
        for row, variant, summary in zip(rows, variants, summaries, strict=True):
            row.append(_cell(summary, variant) if summary else "-")
            if cited:
                row.append(_paper(summary) if summary else "")
    return TextTable(view.title, view.note, header, rows, len(keys))


def _cell(summary: Summary, variant: Variant) -> str:
    text = _number(summary.mean, summary)
    if summary.deviation:
        text += f" ± {_number(summary.deviation, summary).removesuffix('%')}"
    text += _interval(summary)
    return text if summary.count == len(variant.finished) else f"{text} (n={summary.count})"


def _interval(summary: Summary) -> str:
    ends = (_number(end, summary).removesuffix("%") for end in summary.interval or ())
    return f" [{', '.join(ends)}]" if summary.interval else ""


def _seeds(count: int, variant: Variant) -> str:
    return str(count) if count == variant.planned else f"{count} of {variant.planned}"


def _paper(summary: Summary) -> str:
    return "" if summary.paper is None else _number(summary.paper, summary)


def _number(value: float, summary: Summary) -> str:
    if summary.percent:
        # Only a perfect score reads as one.
        return f"{min(100 * value, 99.99) if value < 1 else 100 * value:.2f}%"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
