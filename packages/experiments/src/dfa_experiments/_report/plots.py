"""The figures of the `Plot` and `Curves` views, and the picture of a matrix."""

import itertools
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from dfa_experiments._api.views import Curves, Plot
from dfa_experiments._base.records import Curve, Exhibit
from dfa_experiments._report.canvas import DASHES, canvas, fit_x, fit_y, spans_decades, strokes
from dfa_experiments._report.naming import SUBJECTS, matching
from dfa_experiments._report.results import Results, Summary, Variant
from dfa_experiments._storage.migrations import FIDELITY

_MARKERS = ("o", "_", "^", "s")

Series = dict[str, list[tuple[Any, Variant]]]
"""By a line's label, its variants with their places on the x axis."""


def draw_plot(results: Results, view: Plot) -> Figure | None:
    view = _spelt_out(results, view)
    variants = [v for v in results.variants if any(v.summary(name) for name in view.y)]
    by_setting = any(view.x in variant.settings for variant in variants)
    keys = [key for key in results.naming_of(variants) if key != view.x]
    if not by_setting:
        keys = [key for key in (view.by, FIDELITY if FIDELITY in keys else None) if key]
    series: Series = {}
    for variant in variants:
        summary = variant.summary(view.x)
        x = variant.settings.get(view.x) if by_setting else summary and summary.mean
        if x is not None:
            series.setdefault(variant.title(keys), []).append((x, variant))
    if not series:
        return None
    places = [x for points in series.values() for x, _ in points]
    numeric = all(type(x) in (int, float) for x in places)
    summaries = [s for ps in series.values() for _, v in ps for n in view.y if (s := v.summary(n))]

    styles, legend = _styles(results, series, keys, view.y, joined=by_setting)
    if any(len(variant.finished) < variant.planned for variant in variants):
        legend.append(Line2D([], [], ls="", label="Some points lack seeds: see the tables."))
    if any(summary.paper is not None for summary in summaries):
        legend.append(Line2D([], [], color="0.3", ls="", marker="x", label="the paper's figure"))
    figure, (axes,) = canvas(1, legend)
    for (label, name), style in styles.items():
        found = [
            (x if numeric else v.shown(view.x), s)
            for x, v in series[label]
            if (s := v.summary(name))
        ]
        _draw(axes, sorted(found, key=lambda point: point[0] if numeric else 0), style)
    if numeric:
        percent = any(s.percent for v in variants if not by_setting and (s := v.summary(view.x)))
        log = view.log_x or (spans_decades(places) and not percent)
        fit_x(axes, view.x, places, log=log, percent=percent)
    else:
        axes.set_xlabel(view.x)
    heights = [y for s in summaries for y in (*_ends(s), s.paper)]
    label = " and ".join(view.y) if len(view.y) <= 2 else ""
    fit_y(axes, label, heights, percent=all(summary.percent for summary in summaries))
    return figure


def draw_matrix(values: NDArray[np.float32], exhibit: Exhibit) -> Figure:
    across, down = (0.13 * len(ticks) + 1.3 for ticks in exhibit.ticks)
    figure = Figure(figsize=(max(5.5, across), max(2.6, down)), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(values, aspect="auto", interpolation="nearest", cmap="Blues")
    axes.set(xlabel=exhibit.axes[0], ylabel=exhibit.axes[1])
    for axis, ticks, turn in zip((axes.xaxis, axes.yaxis), exhibit.ticks, (90, 0), strict=True):
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        if ticks:
            axis.set_ticks(range(len(ticks)), ticks, rotation=turn, fontsize=7)
    axes.grid(visible=False)
    figure.colorbar(image, pad=0.01)
    return figure


def _spelt_out(results: Results, view: Plot) -> Plot:
    """The view with names in place of its patterns."""

    def is_swept(key: str) -> bool:
        values = [variant.settings.get(key) for variant in results.variants]
        return len({value for value in values if type(value) in (int, float)}) > 1

    x = next(filter(is_swept, matching([view.x], results.keys)), view.x)
    return view.model_copy(update={"x": x, "y": tuple(matching(view.y, results.metrics))})


def _styles(
    results: Results, series: Series, keys: list[str], metrics: tuple[str, ...], *, joined: bool
) -> tuple[dict[tuple[str, str], dict[str, Any]], list[Line2D]]:
    """By label and metric, and their legend. Dashes part lines of one colour, or else metrics."""
    own = strokes(results, {label: points[0][1] for label, points in series.items()}, keys)
    shared = any(stroke.repeat for stroke in own.values())
    legend = [
        Line2D([], [], color=stroke.colour, ls=stroke.dashes, label=label)
        for label, stroke in own.items()
        if label and len(own) > 1
    ]
    styles = {}
    for order, name in enumerate(metrics):
        marker = _MARKERS[order % len(_MARKERS)]
        style: dict[str, Any] = {"marker": marker, "ms": 10 if marker == "_" else 4}
        style["lw"] = 0.7 if order else 1.4
        style["ls"] = DASHES[0 if shared else order % len(DASHES)] if joined else ""
        if len(metrics) > 1:
            legend.append(Line2D([], [], color="0.3", label=name, **style))
        for label, stroke in own.items():
            dashes = {"ls": stroke.dashes} if shared and joined else {}
            styles[label, name] = style | dashes | {"color": stroke.colour}
    return styles, legend


def _ends(summary: Summary) -> tuple[float, float]:
    """Of the bar of one deviation, which stays within what a rate can be."""
    low, high = (summary.mean + sign * (summary.deviation or 0) for sign in (-1, 1))
    is_rate = summary.percent and 0 <= summary.mean <= 1
    return (max(low, 0), min(high, 1)) if is_rate else (low, high)


def _draw(axes: Axes, points: list[tuple[Any, Summary]], style: dict[str, Any]) -> None:
    axes.plot([x for x, _ in points], [s.mean for _, s in points], **style)
    if spread := [(x, *_ends(s)) for x, s in points if s.deviation]:
        axes.vlines(*zip(*spread, strict=True), color=style["color"], lw=1)
    if cited := [(x, s.paper) for x, s in points if s.paper is not None]:
        axes.plot(*zip(*cited, strict=True), color=style["color"], ls="", marker="x", ms=6)


_MOST_MARKERS = 45
_LETTERS_IN_A_TITLE = 50
_TRAINED = "0.9"


def draw_curves(results: Results, view: Curves, *, narrow: bool = False) -> Figure | None:
    recorded = dict.fromkeys(name for run in results.chosen_runs for name in run.result.curves)
    names = matching(view.names, recorded)
    if not names:
        return None
    variants = _having(results.variants, names)
    if view.band:  # Runs that only test one training in several ways have the same curves.
        variants = list({_curves_of(v, names): v for v in reversed(variants)}.values())[::-1]
    # What only tells a pattern's panels apart takes no colour, so a line has the same one in each.
    apart = [[name] for name in names] if set(names) - set(view.names) else [names]
    named = dict.fromkeys(k for own in apart for k in results.naming_of(_having(variants, own)))
    by = matching(view.by, dict.fromkeys([*SUBJECTS, *results.naming_of(variants)]))
    keys = [key for key in named if key not in by]
    # A line for each combination of settings, or for each seed of the only one.
    panels: dict[tuple[str, str], dict[str, list[Curve]]] = {}
    owners: dict[str, Variant] = {}
    for variant, name in itertools.product(variants, names):
        for run in (run for run in variant.finished if name in run.result.curves):
            label = _name(variant, keys) if keys or view.band else f"seed {run.entry.seed}"
            label = f"{name}, {label}".rstrip(", ") if view.together else label
            curve, owners[label] = run.result.curves[name], variant
            lines = panels.setdefault((variant.title(by), "" if view.together else name), {})
            lines.setdefault(label, []).append(_positive(curve) if view.log_x else curve)
    styles: dict[str, dict[str, Any]] = {
        label: {"color": stroke.colour, "ls": stroke.dashes}
        for label, stroke in strokes(results, owners, keys).items()
    }
    legend = [Line2D([], [], label=label, **style) for label, style in styles.items()]
    legend *= len(legend) > 1
    every = [curve for lines in panels.values() for own in lines.values() for curve in own]
    if any(curve.trained for curve in every):
        legend.append(Line2D([], [], color=_TRAINED, lw=8, label="seen in training"))
    figure, places = canvas(len(panels), legend, narrow=narrow)
    for axes, ((case, name), lines) in zip(places, panels.items(), strict=True):
        for label, curves in lines.items():
            if view.band and len(curves) > 1:
                _band(axes, curves, styles[label])
                continue
            for curve in curves:
                _line(axes, curve.x, np.array(curve.y, dtype=float), styles[label])
        drawn = [curve for curves in lines.values() for curve in curves]
        ranges = {curve.trained for curve in drawn if curve.trained}
        for low, high in ranges:
            axes.axvspan(max(low, view.log_x), high, color=_TRAINED, lw=3 * (low == high), zorder=0)
        fit_x(axes, view.x, (x for curve in drawn for x in curve.x), log=view.log_x)
        # A curve that was stored without the flag takes that of the metric of its name.
        percent = any(curve.percent for curve in drawn) or any(
            summary.percent for variant in variants if (summary := variant.summary(name))
        )
        stem = view.names[0].partition("*")[0] if case and len(view.names) == 1 else ""
        title = f"{case} {name.removeprefix(stem).strip() if view.y else ''}".strip()
        axes.set_title(textwrap.fill(title, _LETTERS_IN_A_TITLE), fontsize="medium")
        heights = np.array([y for c in (every if view.y else drawn) for y in c.y], dtype=float)
        axes.update_datalim(np.column_stack([heights, heights]), updatex=False)
        axes.autoscale(axis="y")
        fit_y(axes, view.y or name, heights, percent=percent, stretch=not ranges)
    return figure


def _having(variants: list[Variant], names: list[str]) -> list[Variant]:
    return [v for v in variants if any(n in r.result.curves for r in v.finished for n in names)]


def _curves_of(variant: Variant, names: list[str]) -> str:
    return repr([(r.result.models, *map(r.result.curves.get, names)) for r in variant.finished])


def _name(variant: Variant, keys: list[str]) -> str:
    lost = len(variant.finished) < variant.planned
    return variant.title(keys) + f" ({len(variant.finished)} of {variant.planned} seeds)" * lost


def _positive(curve: Curve) -> Curve:
    """The points that a logarithmic axis has room for."""
    points = [(x, y) for x, y in zip(curve.x, curve.y, strict=True) if x > 0]
    return curve.model_copy(update={"x": [x for x, _ in points], "y": [y for _, y in points]})


def _line(axes: Axes, x: Any, y: Any, style: dict[str, Any]) -> None:
    axes.plot(x, y, lw=1.3, marker="o" if len(x) < _MOST_MARKERS else "", ms=3, **style)


def _band(axes: Axes, curves: list[Curve], style: dict[str, Any]) -> None:
    """The mean and the range as far as every seed goes. Seeds that go further do so alone."""
    lines = [np.array([curve.x, curve.y], dtype=float) for curve in curves]
    lines = [line[:, np.isfinite(line[1])] for line in lines]
    if not (lines := [line[:, np.argsort(line[0])] for line in lines if line.size]):
        return
    start, end = max(line[0, 0] for line in lines), min(line[0, -1] for line in lines)
    x = np.unique(np.concatenate([line[0] for line in lines]))
    x = x[(start <= x) & (x <= end)]
    y = np.array([np.interp(x, line[0], line[1]) for line in lines])
    axes.fill_between(x, y.min(axis=0), y.max(axis=0), color=style["color"], alpha=0.2, lw=0)
    _line(axes, x, y.mean(axis=0), style)
    for line in lines:
        axes.plot(*line[:, line[0] >= end], lw=0.6, **style)
