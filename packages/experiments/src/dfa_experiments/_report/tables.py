"""Tables of text, for the page and the terminal alike."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from dfa_experiments._api.views import Table
from dfa_experiments._report.naming import differing, matching
from dfa_experiments._report.numbers import Format
from dfa_experiments._report.results import Results, Summary, Variant, pooled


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
        if all(name.startswith("baseline ") for name in names):  # any one model's run has them
            variants = [variant for variant in variants if variant.finished] or variants
        variants = pooled(variants, matching(view.pool, results.keys), view.at_least)
    # What `best` chooses is a result, even where it follows from the other columns.
    keys = results.naming_of(variants, view.over)
    if not view.pool:
        variants = _chosen(view, variants)
    if not variants and view.at_least:
        bars = " and ".join(f"{name} {least:g}" for name, least in view.at_least.items())
        return TextTable(view.title, view.note, ["result"], [[f"Nothing reaches {bars}."]], 1)
    if not keys and variants:
        return _row_per_metric(view, variants[0], names)
    return _row_per_variant(view, variants, names, keys)


def _chosen(view: Table, variants: list[Variant]) -> list[Variant]:
    keys = differing([variant.settings for variant in variants])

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
    summaries = [variant.summary(name) for name in names]
    columns = {"metric": names, "mean": [], "deviation": [], "seeds": [], "paper": []}
    for summary in summaries:
        form = Format.of([summary])
        columns["mean"].append(form.mean(summary) + form.interval(summary) if summary else "-")
        columns["deviation"].append(form.deviation(summary) if summary else "-")
        columns["seeds"].append(_seeds(summary.count if summary else 0, variant))
        columns["paper"].append(form.paper(summary))
    if not any(columns["paper"]):
        del columns["paper"]
    if not any(summary and summary.deviation for summary in summaries):
        del columns["deviation"]
    if variant.planned == 1:
        del columns["seeds"]
    header = ["value" if name == "mean" and variant.planned == 1 else name for name in columns]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return TextTable(view.title, view.note, header, rows, 1)


def _row_per_variant(
    view: Table, variants: list[Variant], names: list[str], keys: list[str]
) -> TextTable:
    header, rows = [*keys], [[*map(v.shown, keys)] for v in variants]

    def add(name: str, cells: Iterable[str]) -> None:
        header.append(name)
        for row, cell in zip(rows, cells, strict=True):
            row.append(cell)

    if any((v.planned, len(v.finished)) != (1, 1) for v in variants):
        add("seeds", (_seeds(len(v.finished), v) for v in variants))
    for name in names:
        summaries = [variant.summary(name) for variant in variants]
        form = Format.of(summaries)
        add(name, (_cell(form, s, v) for s, v in zip(summaries, variants, strict=True)))
        if any(papers := [form.paper(summary) for summary in summaries]):
            add("paper", papers)
    return TextTable(view.title, view.note, header, rows, len(keys))


def _cell(form: Format, summary: Summary | None, variant: Variant) -> str:
    if summary is None:
        return "-"
    text = form.mean(summary) + form.spread(summary) + form.interval(summary)
    return text if summary.count == len(variant.finished) else f"{text} (n={summary.count})"


def _seeds(count: int, variant: Variant) -> str:
    return str(count) if count == variant.planned else f"{count} of {variant.planned}"
