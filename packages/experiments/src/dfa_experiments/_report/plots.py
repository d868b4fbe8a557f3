"""The views' figures, drawn without pyplot and so without global state or a screen."""

import math
import textwrap
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from dfa_experiments._api.views import Curves, Plot
from dfa_experiments._base.records import Curve
from dfa_experiments._report.names import matching
from dfa_experiments._report.results import Results, StoredRun, Summary, Variant, differing, naming
from dfa_experiments._storage.fidelity_definition import COLUMN

STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}
"""Without `parse_math`, a `$` in a user's text would start a formula."""

_MOST_LEGEND_ROWS = 20
_MOST_MARKERS = 45
_DASHES = ("-", "--", ":", "-.")
_MARKERS = ("o", "_", "^", "s")


def draw_curves(results: Results, view: Curves) -> Figure | None:
    recorded = dict.fromkeys(name for run in results.finished for name in run.result.curves)
    names = matching(view.names, recorded)
    if not names:
        return None
    variants = _having(results.variants, names)
    if view.band:  # Runs that only test one training in several ways have the same curves.
        variants = list({_curves_of(v, names): v for v in reversed(variants)}.values())[::-1]
    # What only tells a pattern's panels apart takes no colour, so a line has the same one in each.
    apart = [[name] for name in names] if set(names) - set(view.names) else [names]
    keys = naming([_having(variants, own) for own in apart], view.named_by)
    # A colour for each combination of settings, or for each seed of the only one.
    colours: dict[str, list[StoredRun]] = {}
    for variant in variants:
        for run in variant.finished:
            label = _name(variant, keys) if keys or view.band else f"seed {run.entry.seed}"
            colours.setdefault(label, []).append(run)
    legend = [Line2D([], [], color=_colour(i), label=label) for i, label in enumerate(colours)]
    legend = legend if len(legend) > 1 else []
    figure, panels = _figure(len(names), len(legend))
    for index, runs in enumerate(colours.values()):
        for axes, name in zip(panels, names, strict=True):
            curves = [run.result.curves[name] for run in runs if name in run.result.curves]
            if view.band and len(curves) > 1:
                _band(axes, curves, _colour(index))
                continue
            for curve in curves:
                marker = "o" if len(curve.x) < _MOST_MARKERS else ""
                y = np.array(curve.y, dtype=float)
                axes.plot(curve.x, y, color=_colour(index), lw=1.2, marker=marker, ms=3)
    for axes, name in zip(panels, names, strict=True):
        axes.set(xlabel=view.x, ylabel=name)
        if view.log_x:
            _logarithmic(axes)
    _legend(figure, legend)
    return figure


def _having(variants: list[Variant], names: list[str]) -> list[Variant]:
    return [v for v in variants if any(n in r.result.curves for r in v.finished for n in names)]


def _curves_of(variant: Variant, names: list[str]) -> str:
    return repr([(r.result.models, *map(r.result.curves.get, names)) for r in variant.finished])


def _band(axes: Axes, curves: list[Curve], colour: Any) -> None:
    """The mean and the range as far as every seed goes. Seeds that go further do so alone."""
    lines = [np.array([curve.x, curve.y], dtype=float) for curve in curves]
    lines = [line[:, np.isfinite(line[1])] for line in lines]
    if not (lines := [line[:, np.argsort(line[0])] for line in lines if line.size]):
        return
    start, end = max(line[0, 0] for line in lines), min(line[0, -1] for line in lines)
    x = np.unique(np.concatenate([line[0] for line in lines]))
    x = x[(start <= x) & (x <= end)]
    y = np.array([np.interp(x, line[0], line[1]) for line in lines])
    axes.fill_between(x, y.min(axis=0), y.max(axis=0), color=colour, alpha=0.2, lw=0)
    marker = "o" if len(x) < _MOST_MARKERS else ""
    axes.plot(x, y.mean(axis=0), color=colour, lw=1.2, marker=marker, ms=3)
    for line in lines:
        axes.plot(*line[:, line[0] >= end], color=colour, lw=0.6)


def _spelt_out(results: Results, view: Plot) -> Plot:
    """The view with names in place of its patterns."""

    def is_swept(key: str) -> bool:
        values = [variant.settings.get(key) for variant in results.variants]
        return len({value for value in values if type(value) in (int, float)}) > 1

    x = next(filter(is_swept, matching([view.x], results.keys)), view.x)
    return view.model_copy(update={"x": x, "y": tuple(matching(view.y, results.metrics))})


def draw_plot(results: Results, view: Plot) -> Figure | None:
    view = _spelt_out(results, view)
    variants = [v for v in results.variants if any(v.summary(name) for name in view.y)]
    by_setting = any(view.x in variant.settings for variant in variants)
    keys = [key for key in differing([v.settings for v in variants]) if key != view.x]
    colouring = [view.by, COLUMN if COLUMN in keys else None]
    series: dict[str, list[tuple[Any, Variant]]] = {}
    for variant in variants:
        summary = variant.summary(view.x)
        x = variant.settings.get(view.x) if by_setting else summary and summary.mean
        if x is not None:
            label = variant.label(keys if by_setting else filter(None, colouring))
            series.setdefault(label, []).append((x, variant))
    if not series:
        return None
    numeric = all(type(x) in (int, float) for points in series.values() for x, _ in points)

    figure, (axes,) = _figure(1, len(series) + len(view.y))
    legend = [Line2D([], [], color=_colour(i), label=s) for i, s in enumerate(series) if s]
    cited = False
    for order, name in enumerate(view.y):
        dashes = _DASHES[order % len(_DASHES)] if by_setting else ""
        marker = _MARKERS[order % len(_MARKERS)]
        if len(view.y) > 1:
            legend.append(Line2D([], [], color="0.3", ls=dashes, marker=marker, label=name))
        for index, points in enumerate(series.values()):
            found = [
                (x if numeric else v.shown(view.x), s) for x, v in points if (s := v.summary(name))
            ]
            found.sort(key=lambda point: point[0] if numeric else 0)
            cited |= _series(axes, found, _colour(index), dashes, marker)
    if any(len(variant.finished) < variant.planned for variant in variants):
        legend.append(Line2D([], [], ls="", label="Some points lack seeds: see the tables."))
    if cited:
        legend.append(Line2D([], [], color="0.3", ls="", marker="x", label="the paper's figure"))
    axes.set(xlabel=view.x, ylabel=view.y[0] if len(view.y) == 1 else "")
    if view.log_x and numeric:
        _logarithmic(axes)
    _legend(figure, legend)
    return figure


def draw_matrix(values: NDArray[np.float32], labels: tuple[str, str]) -> Figure:
    figure = Figure(figsize=(7, 2.8), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(values, aspect="auto", interpolation="nearest", cmap="Blues")
    axes.set(xlabel=labels[0], ylabel=labels[1])
    axes.grid(visible=False)
    figure.colorbar(image, pad=0.01)
    return figure


def _logarithmic(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter("")


def _name(variant: Variant, keys: list[str]) -> str:
    lost = len(variant.finished) < variant.planned
    return variant.label(keys) + f" ({len(variant.finished)} of {variant.planned} seeds)" * lost


def _series(
    axes: Axes, points: list[tuple[Any, Summary]], colour: Any, dashes: str, marker: str
) -> bool:
    """Draws one line, and returns whether a paper's figure stands beside it."""
    if not points:
        return False
    x, summaries = zip(*points, strict=True)
    spread = [s.deviation or 0 for s in summaries]
    size = 10 if marker == "_" else 4
    axes.errorbar(
        x, [s.mean for s in summaries], spread, color=colour, ls=dashes, marker=marker, ms=size
    )
    if summaries[0].percent:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    cited = [(at, s.paper) for at, s in points if s.paper is not None]
    if cited:
        axes.plot(*zip(*cited, strict=True), color=colour, ls="", marker="x", ms=6)
    return bool(cited)


def _figure(panels: int, legend_rows: int) -> tuple[Figure, list[Axes]]:
    across = min(panels, 2)
    down = math.ceil(panels / across)
    height = 3.1 * down + 0.19 * min(legend_rows, _MOST_LEGEND_ROWS + 1)
    figure = Figure(figsize=(9 if across > 1 else 7, height), layout="constrained")
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(panels)]


def _legend(figure: Figure, lines: list[Line2D]) -> None:
    if len(lines) > _MOST_LEGEND_ROWS:
        rest = f"... and {len(lines) - _MOST_LEGEND_ROWS} more; colours repeat"
        lines = [*lines[:_MOST_LEGEND_ROWS], Line2D([], [], ls="", label=rest)]
    labels = [textwrap.shorten(str(line.get_label()), 110, placeholder=" ...") for line in lines]
    if lines:
        figure.legend(lines, labels, loc="outside lower center")


def _colour(index: int) -> Any:
    """The ten strong colours of tab20 first, then their pale twins."""
    return matplotlib.colormaps["tab20"](2 * index % 20 + index // 10 % 2)
