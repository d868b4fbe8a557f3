"""Move each label along its arrow until it is clear of states, labels and, if it can be, lines.

Greedy, largest label first, on a grid of taken cells: O(arrows x places tried x cells a label).
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from unicodedata import east_asian_width

import numpy as np
from numpy.typing import NDArray

from .figure import Figure
from .layout import Box, Curve, Layout

_CELL, _MOST_CELLS = 1.5, 16_000_000  # points a side; a larger picture gets coarser cells
_CHARACTER, _LINE, _INK = 7.7, 14.5, 10.0  # at 12 points: a width, a line, a capital's height
_GAP = 2.5  # points between a label and its own arrow
_SHARES = np.array(sorted(np.linspace(0.08, 0.92, 29), key=lambda share: abs(share - 0.5)))
_CROWDED = 400  # arrows, beyond which lines run everywhere and are not avoided


class _Grid:
    """The cells of the picture that something covers."""

    def __init__(self, frame: Box) -> None:
        self._corner = frame.centre - complex(frame.width, frame.height) / 2
        self._cell = max(_CELL, math.sqrt(frame.width * frame.height / _MOST_CELLS))
        shape = int(frame.width / self._cell) + 1, int(frame.height / self._cell) + 1
        self._covered = np.zeros(shape, np.bool_)

    def cover(self, box: Box) -> None:
        self._covered[self._cells(box)] = True

    def trace(self, curve: Curve) -> None:
        length = np.abs(np.diff(curve.controls)).sum()
        points = _points(curve, np.linspace(0, 0.9999, int(2 * length / self._cell) + 2))
        cells = (points - self._corner) / self._cell
        columns, rows = np.clip([cells.real, cells.imag], 0, np.c_[list(self._covered.shape)] - 1)
        self._covered[columns.astype(int), rows.astype(int)] = True
        self.cover(Box((curve.controls[-1] + curve.tip) / 2, 5, 5))

    def covered(self, box: Box) -> int:
        return int(np.count_nonzero(self._covered[self._cells(box)]))

    def _cells(self, box: Box) -> tuple[slice, slice]:
        def span(middle: float, size: float) -> slice:
            first, last = (middle - size / 2) / self._cell, (middle + size / 2) / self._cell
            return slice(max(0, math.floor(first)), max(0, math.ceil(last)))

        centre = box.centre - self._corner
        return span(centre.real, box.width), span(centre.imag, box.height)


def clear_places(figure: Figure, layout: Layout, *, layered: bool) -> dict[int, complex]:
    """The centre of each arrow's label. One that finds no room stays where Graphviz put it.

    Graphviz keeps room for the labels of a `layered` layout, so those move only off a line.
    """
    texts, lines = _Grid(layout.frame), _Grid(layout.frame)
    for box in layout.boxes.values():
        texts.cover(box)
    if layout.legend is not None:
        texts.cover(replace(_extent(figure.legend), centre=layout.legend))
    if len(figure.arrows) <= _CROWDED:
        for curve in (*layout.curves.values(), *layout.entries):
            lines.trace(curve)
    nudge = _GAP if layered and figure.downwards else 0  # there, Graphviz lets text touch its line
    labels = {
        index: replace(_extent(arrow.lines), centre=layout.labels[index] + nudge)
        for index, arrow in enumerate(figure.arrows)
    }
    if layered:
        for label in labels.values():
            texts.cover(label)
    places = {}
    for index in sorted(labels, key=lambda i: -labels[i].width * labels[i].height):
        best, arrow = labels[index], figure.arrows[index]
        stays = layered or (arrow.tail == arrow.head and not texts.covered(best))
        crossed = lines.covered(_inked(best)) if stays else math.inf
        for box in _beside(layout.curves[index], best):
            if not crossed:
                break
            free = layout.frame.holds(box) and not texts.covered(box)
            if free and (count := lines.covered(_inked(box))) < crossed:
                best, crossed = box, count
        texts.cover(best)
        places[index] = best.centre
    return places


def _extent(lines: list[str]) -> Box:
    def width(character: str) -> float:
        return 1.6 if character in "MWmw@%…" or east_asian_width(character) in "WF" else 1

    return Box(0, _CHARACTER * max(sum(map(width, line)) for line in lines), _LINE * len(lines))


def _inked(label: Box) -> Box:
    return replace(label, width=label.width - 2, height=label.height - (_LINE - _INK))


def _beside(curve: Curve, label: Box) -> Iterator[Box]:
    """The label on either side of the curve, from its middle outwards."""
    points = _points(curve, _SHARES)
    for point, ahead in zip(points.tolist(), _points(curve, _SHARES + 0.001).tolist(), strict=True):
        normal = 1j * (ahead - point) / (abs(ahead - point) or 1)
        reach = (abs(normal.real) * label.width + abs(normal.imag) * label.height) / 2 + _GAP
        for side in (1, -1):
            yield Box(point + side * reach * normal, label.width, label.height)


def _points(curve: Curve, shares: NDArray[np.float64]) -> NDArray[np.complex128]:
    """The points at those shares, below 1, of the curve's pieces."""
    piece, t = np.divmod(shares * (len(curve.controls) // 3), 1)
    a, b, c, d = np.array(curve.controls)[3 * piece.astype(int) + np.c_[0:4]]
    return np.asarray((1 - t) ** 3 * a + 3 * t * (1 - t) * ((1 - t) * b + t * c) + t**3 * d)
