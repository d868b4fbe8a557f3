"""Empty figures and their legends, made without pyplot and so without global state or a screen."""

import math
import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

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
