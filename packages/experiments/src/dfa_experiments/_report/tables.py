"""Tables of text, for the page and the terminal alike."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dfa_experiments._api.views import Answer, Comparison, Table
from dfa_experiments._planning.tuning import VALIDATION
from dfa_experiments._report.answers import counterparts, rankings
from dfa_experiments._report.naming import differing, matching
from dfa_experiments._report.numbers import Format
from dfa_experiments._report.results import Results, Summary, Variant, pooled


class Winner(str):
    """The text of a cell that clearly beats its rivals."""


@dataclass(frozen=True)
class TextTable:
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    labels: int
    """How many leading columns name the row. The rest are figures."""


_CELLS = (
    "A cell has the mean over the seeds and its 95% interval. A model is marked as the winner only "
    "if it clearly beats every other on that task."
)
_TRIED = Table(
    title="Training settings tried",
    note="For each case, the settings are chosen by the seeds' mean accuracy on validation data, "
    "and then by their loss. Everything else in the report uses the chosen runs alone.",
)


def split_cell(cell: str) -> list[str]:
    """The mean, and then its interval and whatever else may go on lines of their own."""
    return re.split(r"; | (?=\[)", cell)


def make_tables(results: Results) -> list[TextTable]:
    views = [view for view in results.config.views if isinstance(view, Table | Comparison)]
    views += [Table(title="Results")] * (not any(isinstance(view, Table) for view in views))
    tables = [
        _table(results, view) if isinstance(view, Table) else _comparison(results, view)
        for view in views
    ]
    return [table for table in (*tables, _sizes(results), _tried(results)) if table is not None]


def _sizes(results: Results) -> TextTable | None:
    sized = [v for v in results.variants if v.settings.get("parameters") and v.summary("width")]
    if not sized:
        return None
    keys = results.naming_of(sized)
    rows = [
        [*map(v.shown, keys), *(f"{v.figure(n).mean:,.0f}" for n in ("width", "parameters"))]
        for v in sized
    ]
    note = "Each model's width was set to bring it nearest to the parameters that were asked for."
    return TextTable("Sizes", note, [*keys, "width", "true parameters"], rows, len(keys))


def _tried(results: Results) -> TextTable | None:
    if not results.tuned:
        return None
    variants = [variant for variant in results.every_variant if variant.tried > 1]
    asked = [view.metric for view in results.config.views if isinstance(view, Answer)][:1]
    names = dict.fromkeys([*VALIDATION, *matching(asked, results.metrics)])
    keys = list(dict.fromkeys([*results.naming, *results.tuned]))
    table = _row_per_variant(_TRIED, variants, [*names], keys)
    for row, cell in zip(
        [table.header, *table.rows], ["chosen", *("yes" * v.chosen for v in variants)], strict=True
    ):
        row.insert(len(keys), cell)
    return table


def _comparison(results: Results, view: Comparison) -> TextTable | None:
    metrics = matching([view.metric], results.metrics)
    cases = [(v.having([m]), m) for v in results.variants for m in metrics if v.summary(m)]
    if not cases:
        return None
    keys = dict.fromkeys(["model", "task", *results.naming_of([v for v, _ in cases])])
    over = matching(view.over, keys)

    def place(variant: Variant, metric: str) -> tuple[str, str]:
        """The titles of its model and of its task."""
        test = metric.removeprefix(view.metric.partition("*")[0]).strip()
        task = variant.title(key for key in keys if key not in over)
        return variant.title(key for key in keys if key in over), f"{task} {test}".strip() or metric

    found = rankings(results, cases, view.over, lowest=view.lowest)
    winners = {
        place(r.variants[0], r.metric) for r in found if r.verdict and r.verdict.word == "yes"
    }
    form, cells, baselines = Format.of(v.summary(metric) for v, metric in cases), {}, {}
    classes = {task: heading for heading, tasks in view.groups.items() for task in tasks}
    headings: dict[str, str] = {}
    for variant, metric in cases:
        (summary,), at = filter(None, [variant.summary(metric)]), place(variant, metric)
        seeds, text = variant.figure(metric).seeds, form.mean(summary) + form.interval(summary)
        if view.best_seed and len(seeds) > 1:
            text += f"; best {form.number(seeds.min() if view.lowest else seeds.max())}"
        text += f"; paper {form.paper(summary)}" * (summary.paper is not None)
        text += f"; {len(seeds)} of {variant.planned} seeds" * (len(seeds) < variant.planned)
        cells[at] = Winner(text) if at in winners else text
        headings[at[1]] = classes.get(variant.settings.get("task", ""), "")
        named = counterparts(view.baseline, view.metric, metric, variant)
        if means := [own.mean for name in named if (own := variant.summary(name))]:
            baselines["best baseline", at[1]] = form.number((min if view.lowest else max)(means))
    cells, order = cells | baselines, [*view.groups, ""]
    tasks = sorted(headings, key=lambda task: order.index(headings[task]))
    models = list(dict.fromkeys(model for model, _ in cells))
    rows = [["task", *models], *([t, *(cells.get((m, t), "-") for m in models)] for t in tasks)]
    if grouped := any(headings.values()):
        rows = [[headings.get(row[0], "class"), *row] for row in rows]
    elif len(models) >= len(tasks):
        rows = [list(row) for row in zip(["model", *models], *rows[1:], strict=True)]
    return TextTable(view.title, f"{view.note} {_CELLS}".strip(), rows[0], rows[1:], 1 + grouped)


def _table(results: Results, view: Table) -> TextTable | None:
    unwanted = matching(view.without, results.metrics)
    names = [n for n in matching(view.metrics or ["*"], results.metrics) if n not in unwanted]
    if not names:
        return None
    # A row goes only if it has finished without these metrics; one that awaits them stays.
    variants = [
        variant
        for variant in results.variants
        if not variant.finished or {*names} & {*variant.metrics}
    ]
    if view.pool:
        if all(name.startswith("baseline ") for name in names):  # any one model's run has them
            variants = [variant for variant in variants if variant.finished] or variants
        variants = pooled(results, variants, view.pool, view.at_least)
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
        if variant.reaches(view.at_least):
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
    view: Table, variants: list[Variant], names: Sequence[str], keys: list[str]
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
