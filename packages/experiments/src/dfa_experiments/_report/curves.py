"""The figure of a `Curves` view."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dfa_experiments._api.views import Curves
from dfa_experiments._base.records import Curve
from dfa_experiments._report.axes import fit_x, fit_y
from dfa_experiments._report.canvas import canvas
from dfa_experiments._report.colours import strokes
from dfa_experiments._report.names import matching
from dfa_experiments._report.results import Results, StoredRun, Variant

_MOST_MARKERS = 45


def draw_curves(results: Results, view: Curves, *, narrow: bool = False) -> Figure | None:
    recorded = dict.fromkeys(name for run in results.finished for name in run.result.curves)
    names = matching(view.names, recorded)
    if not names:
        return None
    variants = _having(results.variants, names)
    if view.band:  # Runs that only test one training in several ways have the same curves.
        variants = list({_curves_of(v, names): v for v in reversed(variants)}.values())[::-1]
    # What only tells a pattern's panels apart takes no colour, so a line has the same one in each.
    apart = [[name] for name in names] if set(names) - set(view.names) else [names]
    keys = list(
        dict.fromkeys(k for own in apart for k in results.naming_of(_having(variants, own)))
    )
    # A line for each combination of settings, or for each seed of the only one.
    lines: dict[str, list[StoredRun]] = {}
    owners: dict[str, Variant] = {}
    for variant in variants:
        for run in variant.finished:
            label = _name(variant, keys) if keys or view.band else f"seed {run.entry.seed}"
            lines.setdefault(label, []).append(run)
            owners[label] = variant
    styles: dict[str, dict[str, Any]] = {
        label: {"color": stroke.colour, "ls": stroke.dashes}
        for label, stroke in strokes(results, owners, keys).items()
    }
    legend = [Line2D([], [], label=label, **style) for label, style in styles.items()]
    figure, panels = canvas(len(names), legend if len(legend) > 1 else [], narrow=narrow)
    stored = [run.result.curves for runs in lines.values() for run in runs]
    for axes, name in zip(panels, names, strict=True):
        drawn = []
        for label, runs in lines.items():
            curves = [run.result.curves[name] for run in runs if name in run.result.curves]
            curves = [_positive(curve) for curve in curves] if view.log_x else curves
            drawn += curves
            if view.band and len(curves) > 1:
                _band(axes, curves, styles[label])
                continue
            for curve in curves:
                _line(axes, curve.x, np.array(curve.y, dtype=float), styles[label])
        fit_x(axes, view.x, (x for curve in drawn for x in curve.x), log=view.log_x)
        # A curve that was stored without the flag takes that of the metric of its name.
        percent = any(curve.percent for curve in drawn) or any(
            summary.percent for variant in variants if (summary := variant.summary(name))
        )
        if view.y:
            axes.set_title(name, fontsize="medium")
            drawn = [curves[other] for curves in stored for other in names if other in curves]
        heights = np.array([y for curve in drawn for y in curve.y], dtype=float)
        axes.update_datalim(np.column_stack([heights, heights]), updatex=False)
        axes.autoscale(axis="y")
        fit_y(axes, view.y or name, heights, percent=percent)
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
    return Curve(x=[x for x, _ in points], y=[y for _, y in points], percent=curve.percent)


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
