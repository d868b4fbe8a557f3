"""Where Graphviz put everything, in points, with y upwards. A point is a complex number."""

from dataclasses import dataclass
from typing import Any

_POINTS_AN_INCH = 72


@dataclass(frozen=True)
class Box:
    centre: complex
    width: float
    height: float

    def holds(self, other: "Box") -> bool:
        offset = 2 * (other.centre - self.centre)
        return (
            abs(offset.real) + other.width <= self.width
            and abs(offset.imag) + other.height <= self.height
        )


@dataclass(frozen=True)
class Curve:
    controls: list[complex]  # 3n + 1, of n cubic Bézier pieces
    tip: complex  # of the arrowhead, which begins at the last control


@dataclass(frozen=True)
class Layout:
    frame: Box
    boxes: dict[int, Box]  # by state
    curves: dict[int, Curve]  # by the arrow's place in the figure
    labels: dict[int, complex]  # likewise
    entries: list[Curve]  # into the start states
    legend: complex | None


def read_layout(graph: Any) -> Layout:
    """The geometry of an AGraph from `picture_source`, once it is laid out."""
    boxes = {
        int(node): Box(
            _point(node.attr["pos"]),
            float(node.attr["width"]) * _POINTS_AN_INCH,
            float(node.attr["height"]) * _POINTS_AN_INCH,
        )
        for node in graph.nodes_iter()
        if node.isdigit()
    }
    curves, labels, entries = {}, {}, []
    for edge in graph.edges_iter():
        tip, *controls = map(_point, edge.attr["pos"].removeprefix("e,").split())
        if index := edge.attr["arrow"]:
            curves[int(index)], labels[int(index)] = Curve(controls, tip), _point(edge.attr["lp"])
        else:
            entries.append(Curve(controls, tip))
    legend = graph.graph_attr.get("lp")
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))
    frame = Box(complex(left + right, bottom + top) / 2, right - left, top - bottom)
    return Layout(frame, boxes, curves, labels, entries, _point(legend) if legend else None)


def _point(text: str) -> complex:
    x, y = text.split(",")
    return complex(float(x), float(y))
