"""What `probe` returns, and its page."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from .._base.protocols import Word
from .._course.page import Rates, Table, page_of, render_report, text_of
from .._course.wording import percent

CAVEAT = "A state that can be read from a layer is not thereby used by the model."

# Okabe and Ito's colours, and then shapes, so that colour-blind readers can tell states apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
_SHAPES = ("m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0", "m-3-3h6v6h-6z", "m0-4l4 7h-8z")
_RAMP = (240, 33, 68), (200, 145, 1), (30, 140, 84)  # red, green and blue, from yellow to violet
_OTHER = "#b8c0c9"


@dataclass(frozen=True)
class Reading:
    """How well a linear probe reads one quantity from one layer, on held-out words.

    A state or the top of a stack is scored by accuracy. A counter or a height is scored by R², the
    share of its variance that the probe explains. The controls are scored in the same way.

    Attributes:
        target: "state", "counter" (or "counter 1" and so on), "top" or "height".
        layer: The layer's name.
        score: The probe's score.
        interval: Its 95% interval over the test words.
        untrained: That of a probe on the same layer of an untrained network; None without one.
        constant: That of the commonest value, or of the mean, among the training words.
        last_symbols: That of the best table from a word's last few symbols.
        count: The number of test words.
        is_number: Whether the score is R².
    """

    target: str
    layer: str
    score: float
    interval: tuple[float, float]
    untrained: float | None
    constant: float
    last_symbols: float
    count: int
    is_number: bool

    @property
    def beats_controls(self) -> bool:
        """Whether the whole interval lies above every control."""
        return self.interval[0] > max(self.untrained or 0, self.constant, self.last_symbols)


@dataclass(frozen=True)
class Probing:
    """The readings of all layers. Its `str` is a table, and `render_report` adds the pictures.

    Attributes:
        alphabet: The automaton's symbols.
        readings: One for each target and layer.
        best: For each target, the reading of the layer that did best on validation words.
        points: For each target, the test words as (x, y, the target's value). x and y are the
            first two principal components of the best layer.
        notes: Whatever qualifies the readings, as sentences.
    """

    alphabet: Word
    readings: tuple[Reading, ...]
    best: Mapping[str, Reading]
    points: Mapping[str, tuple[tuple[float, float, int | str], ...]] = field(repr=False)
    notes: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join([text_of(_tables(self)), "", *self.notes, CAVEAT])

    def _repr_html_(self) -> str:
        return render_report(self)


def _tables(probing: Probing) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    for r in probing.readings:
        scores = r.score, *r.interval, r.untrained, r.constant, r.last_symbols
        score, low, high, *controls = (_score(x, r.is_number) for x in scores)
        heading = f"The {r.target}, by {'R²' if r.is_number else 'accuracy'} on {r.count:,} words"
        titles = "layer", "probe", "95% interval", "untrained", "constant", "last symbols"
        rows = tables.setdefault(heading, [titles])
        rows.append((r.layer, score, f"{low} to {high}", *controls))
    return tables


def _score(value: float | None, is_number: bool) -> str:
    return "not given" if value is None else f"{value:z.3f}" if is_number else percent(value)


@page_of.register
def _page(probing: Probing, rates: Rates) -> dict[str, object]:
    parts = zip(probing.best.values(), _tables(probing).items(), strict=True)
    return {
        "template": "_audit/probing.html",
        "title": "Where the model keeps the automaton's state",
        "alphabet": probing.alphabet,
        "caveat": CAVEAT,
        "score": _score,
        "targets": [(best, *table, *_picture(probing, best)) for best, table in parts],
    }


Mark = tuple[str, str]
"""A colour, and the outline of a point as an SVG path."""


def _picture(
    probing: Probing, best: Reading
) -> tuple[list[tuple[float, float, Mark]], list[tuple[str, Mark]]]:
    """Return the points in pixels, and the legend."""
    *axes, values = zip(*probing.points[best.target], strict=True)
    x, y = ((np.array(own) - min(own)) / (np.ptp(own) or 1) for own in axes)
    distinct, counts = np.unique(values, return_counts=True)
    marks: dict[int | str, Mark] = {}
    if best.is_number:
        for value in distinct.tolist():
            depth = (value - distinct[0]) / (np.ptp(distinct) or 1)
            colour = bytes(round(np.interp(depth, (0, 0.5, 1), stops)) for stops in _RAMP)
            marks[value] = f"#{colour.hex()}", _SHAPES[0]
        listed = np.unique(distinct[np.linspace(0, len(distinct) - 1, 7).round().astype(int)])
    else:
        listed = np.sort(distinct[np.argsort(-counts)[: len(_COLOURS) * len(_SHAPES)]])
        for place, value in enumerate(listed.tolist()):
            marks[value] = _COLOURS[place % len(_COLOURS)], _SHAPES[place // len(_COLOURS)]
    other = _OTHER, _SHAPES[0]
    legend = [(str(value), marks[value]) for value in listed.tolist()]
    legend += [("others", other)] * (len(marks) < len(distinct))
    pixels = (10 + 420 * x).round(1).tolist(), (290 - 280 * y).round(1).tolist()
    return list(zip(*pixels, (marks.get(value, other) for value in values), strict=True)), legend
