"""The figure of a `Plot` view, and the picture of a matrix."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from dfa_experiments._api.views import Plot
from dfa_experiments._report.axes import fit_x, fit_y, spans_decades
from dfa_experiments._report.canvas import canvas
from dfa_experiments._report.colours import DASHES, strokes
from dfa_experiments._report.names import matching
from dfa_experiments._report.results import Results, Summary, Variant
from dfa_experiments._storage.fidelity_definition import COLUMN

_MARKERS = ("o", "_", "^", "s")

Series = dict[str, list[tuple[Any, Variant]]]
"""By a line's label, its variants with their places on the x axis."""


def draw_plot(results: Results, view: Plot) -> Figure | None:
    view = _spelt_out(results, view)
    variants = [v for v in results.variants if any(v.summary(name) for name in view.y)]
    by_setting = any(view.x in variant.settings for variant in variants)
    keys = [key for key in results.naming_of(variants) if key != view.x]
    if not by_setting:
        keys = [key for key in (view.by, COLUMN if COLUMN in keys else None) if key]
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


def draw_matrix(values: NDArray[np.float32], labels: tuple[str, str]) -> Figure:
    figure = Figure(figsize=(5.5, 2.6), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(values, aspect="auto", interpolation="nearest", cmap="Blues")
    axes.set(xlabel=labels[0], ylabel=labels[1])
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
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
