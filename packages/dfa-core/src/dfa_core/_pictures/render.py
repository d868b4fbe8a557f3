"""Pictures as SVG text, or as the bytes of a file."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from .._errors import AutomatonError
from .._graphviz import open_graph
from .._types import WordLike
from .diagram import Drawable
from .fallback_font import fallback_font
from .figure import Figure, drawable_edges
from .label_placement import clear_places
from .layout import read_layout
from .options import Options, diagram_of, figure_of
from .source import picture_source
from .tikz import tikz_source

PICTURE_FORMATS = (".svg", ".png", ".pdf", ".tex")
# PNG: twice a screen's resolution, up to 4,800 pixels a side. PDF: a page ends at 200 inches.
_PAGE = {"png": {"dpi": "192", "size": "25,25"}, "pdf": {"size": "190,190"}}


def can_draw(automaton: Drawable, *, hide_dead: bool = False) -> bool:
    """Whether the picture is within the limits: 500 states and 5,000 merged edges."""
    diagram = diagram_of(automaton, hide_dead)
    try:
        drawable_edges(diagram)
    except AutomatonError:
        return False
    return True


def to_svg(
    automaton: Drawable,
    *,
    hide_dead: bool = False,
    word: WordLike | None = None,
    marked: Iterable[tuple[int, str]] = (),
    captions: Mapping[int, str] | None = None,
    fills: Mapping[int, str] | None = None,
    legend: str = "",
) -> str:
    """Draw any automaton as one `<svg>` element, with no ids, so that a page can hold many.

    Args:
        hide_dead: Leave out the states from which nothing is accepted, or from which a Moore
            machine only ever outputs None. Of a probabilistic automaton, leave out the steps with a
            probability under 0.01, and the states that only those reach.
        word: Highlight its path in blue. A transition system's begins in state 0.
        marked: Transitions (state, symbol) to draw red and dashed.
        captions: Text to put under the numbers of states, in up to six lines of 40 characters.
        fills: The colours of states, such as "#ffcc00".
        legend: Text to put under the picture, in up to six lines of 120 characters.

    Raises:
        AutomatonError: It is too large (see `can_draw`), or an option does not fit it.
        GraphvizUnavailable: The system lacks a library that Graphviz needs.
    """
    options = Options(hide_dead, word, marked, captions, fills, legend)
    return render(automaton, "svg", options).decode()


def render(automaton: Drawable, kind: str, options: Options) -> bytes:
    figure = figure_of(automaton, options)
    source, program = picture_source(figure)
    with open_graph(source) as graph, fallback_font():
        graph.graph_attr.update(_PAGE.get(kind, {}))
        _lay_out(graph, figure, program)
        if kind == "tex":
            return tikz_source(figure, read_layout(graph)).encode()
        picture: bytes = graph.draw(format=kind, prog="nop2")  # keeps the layout
    if kind != "svg":
        return picture
    # Graphviz escapes < and " in labels, so these patterns meet only its own markup.
    picture = re.sub(rb"(?s)<!--.*?-->\n?|<title>.*?</title>\n?", b"", picture)
    return re.sub(rb'<g id="\w+"', b"<g", picture[picture.index(b"<svg") :])


def _lay_out(graph: Any, figure: Figure, program: str) -> None:
    graph.layout(program)
    places = clear_places(figure, read_layout(graph), layered=program == "dot")
    for edge in graph.edges_iter():
        if index := edge.attr["arrow"]:
            edge.attr["lp"] = f"{places[int(index)].real:.2f},{places[int(index)].imag:.2f}"
