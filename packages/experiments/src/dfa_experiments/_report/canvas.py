"""Empty figures with their legends, colours and axes. They need no pyplot, and so no screen."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import (
    FixedLocator,
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullLocator,
    PercentFormatter,
)
from numpy.typing import NDArray

from dfa_experiments._report.results import Results, Variant

STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "pdf.fonttype": 42,
    "svg.hashsalt": "dfa-experiments",
}
"""Without `parse_math`, a `$` in a user's text would start a formula."""

_MOST_LEGEND_ROWS = 24
_PANEL_INCHES = 4.5, 3.0
_LETTERS_IN_A_PANEL = 58


def canvas(panels: int, legend: list[Line2D], *, narrow: bool = False) -> tuple[Figure, list[Axes]]:
    """One panel is as wide as a phone can show. A `narrow` figure has its panels in one column."""
    across = 1 if narrow else min(panels, 2)
    down = math.ceil(panels / across)
    if len(legend) > _MOST_LEGEND_ROWS:
        rest = f"... and {len(legend) - _MOST_LEGEND_ROWS} more; styles repeat"
        legend = [*legend[:_MOST_LEGEND_ROWS], Line2D([], [], ls="", label=rest)]
    letters = across * _LETTERS_IN_A_PANEL
    labels = [
        textwrap.fill(str(line.get_label()), letters, max_lines=3, placeholder=" ...")
        for line in legend
    ]
    columns = max(1, min(len(labels), letters // (10 + max(map(len, labels), default=0))))
    rows = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    size = across * _PANEL_INCHES[0], down * _PANEL_INCHES[1] + 0.19 * rows
    figure = Figure(figsize=size, layout="constrained")
    if legend:
        figure.legend(legend, labels, loc="outside lower center", ncols=columns)
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(panels)]


PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000"),
    *("#999933", "#882255"),
)
"""Okabe and Ito's colours for colour-blind readers, less the yellow, and then two of Paul Tol's."""

_ALIKE = ({"#0072B2", "#56B4E9"}, {"#E69F00", "#D55E00"}, {"#CC79A7", "#882255"})

DASHES: tuple[Any, ...] = (
    "-",
    (0, (4, 2)),
    (0, (1, 1.5)),
    "-.",
    (0, (8, 2)),
    (0, (4, 1, 1, 1, 1, 1)),
)


@dataclass(frozen=True)
class Stroke:
    colour: str
    repeat: int
    """How many earlier lines of the figure have this colour."""

    @property
    def dashes(self) -> Any:
        return DASHES[self.repeat % len(DASHES)]


def strokes(
    results: Results, lines: Mapping[str, Variant], keys: Sequence[str]
) -> dict[str, Stroke]:
    """`lines` has one variant of each line, by its label. The `keys` tell the lines apart."""
    if "model" in keys or (len(lines) == 1 and "model" not in results.keys):
        models = _of_models(results)
        colours = [models[variant.shown("model")] for variant in lines.values()]
    else:
        # By the place among all the report's runs, so that a figure which lacks one agrees too.
        order = list(dict.fromkeys(variant.label(keys) for variant in results.variants))
        places = [order.index(v.label(keys)) for v in lines.values()] if keys else range(len(lines))
        colours = [PALETTE[place % len(PALETTE)] for place in places]
    seen, found = Counter[str](), {}
    for label, colour in zip(lines, colours, strict=True):
        found[label] = Stroke(colour, seen[colour])
        seen[colour] += 1
    return found


def _of_models(results: Results) -> dict[str, str]:
    """A model that the study names keeps its place in that list, whichever others were run."""
    named = dict(zip(results.config.names.values(), PALETTE, strict=False))
    models = dict.fromkeys(variant.shown("model") for variant in results.variants)
    taken = {named[model] for model in models if model in named}
    near = {colour for pair in _ALIKE if taken & pair for colour in pair}
    untaken = sorted((colour for colour in PALETTE if colour not in taken), key=near.__contains__)
    free = chain(untaken, cycle(PALETTE))
    return {model: named.get(model) or next(free) for model in models}


_LOG_FROM = 30
"""The ratio of the largest value to the smallest from which an axis is logarithmic."""
_LEAST_MISS = 0.001
"""A stretched axis is logarithmic in the distance to 100%, down to about this."""
_RATES = (0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1)
_MOST_OWN_TICKS = 6


def fit_x(
    axes: Axes, label: str, values: Iterable[float | None], *, log: bool, percent: bool = False
) -> None:
    found = _finite(values)
    if found.size and found.min() > 0 and log:
        axes.set_xscale("log")
        _log_ticks(axes.xaxis, found)
        label += " (log scale)"
    else:
        _linear_ticks(axes.xaxis, found, percent=percent)
    axes.set_xlabel(label)


def fit_y(
    axes: Axes, label: str, values: Iterable[float | None], *, percent: bool, stretch: bool = True
) -> None:
    found = _finite(values)
    if stretch and percent and found.size and 0 <= found.min() < 0.95 and 0.99 <= found.max() <= 1:
        axes.set_yscale("function", functions=(_stretch, _unstretch))
        axes.set_ylim(1 - 1.25 * (1 - found.min()), 1 + _LEAST_MISS / 4)
        axes.yaxis.set_major_locator(FixedLocator(_RATES))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:g}%"))
        label = f"{label}\n(scale stretched near 100%)".strip()
    elif not percent and spans_decades(found):
        axes.set_yscale("log")
        _log_ticks(axes.yaxis, found)
        label = f"{label} (log scale)".strip()
    else:
        _linear_ticks(axes.yaxis, found, percent=percent)
    axes.set_ylabel(label)


def spans_decades(values: Iterable[float | None]) -> bool:
    found = _finite(values)
    return bool(found.size and 0 < _LOG_FROM * found.min() <= found.max())


def _finite(values: Iterable[float | None]) -> NDArray[np.float64]:
    found = np.array(list(values), dtype=float)
    return np.unique(found[np.isfinite(found)])


def _stretch(rates: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.arcsinh((rates - 1) / _LEAST_MISS))


def _unstretch(heights: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(1 + _LEAST_MISS * np.sinh(heights))


def _linear_ticks(axis: Axis, values: NDArray[np.float64], *, percent: bool) -> None:
    whole = not percent and bool((values == values.round()).all())
    axis.set_major_locator(
        MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=2 - whole)
    )
    axis.set_major_formatter(PercentFormatter(1) if percent else FuncFormatter(_plain))
    if percent and values.size and 0 <= values.min() <= values.max() <= 1:
        ticks = axis.get_majorticklocs()
        axis.set_major_locator(FixedLocator([tick for tick in ticks if -1e-9 < tick < 1 + 1e-9]))


def _log_ticks(axis: Axis, values: NDArray[np.float64]) -> None:
    """A few values that lie well apart are their own ticks."""
    logs = np.log10(values)
    span, whole = np.ptp(logs), (values == values.round()).all()
    apart = len(values) <= _MOST_OWN_TICKS and (np.diff(logs) >= span / 8).all()
    if apart and whole:
        axis.set_major_locator(FixedLocator(values.tolist()))
    elif span < 0.7:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=bool(whole)))
    else:
        axis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if span < 2 else (1, 3) if span < 3 else (1,))
        )
    axis.set_major_formatter(FuncFormatter(_plain))
    axis.set_minor_locator(NullLocator())


def _plain(value: float, _: object) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:z,.6g}"
