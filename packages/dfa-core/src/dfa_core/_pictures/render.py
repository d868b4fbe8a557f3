"""Pictures as SVG text, or as the bytes of a file."""

import re
from collections.abc import Iterable

from .._errors import AutomatonError, brief
from .._graphviz import open_graph
from .._types import WordLike
from .diagram import Diagram, Drawable
from .fallback_font import fallback_font
from .source import drawable_edges, picture_source

PICTURE_FORMATS = (".svg", ".png", ".pdf")
# PNG: twice a screen's resolution, up to 4,800 pixels a side. PDF: a page ends at 200 inches.
_PAGE = {"svg": {}, "png": {"dpi": "192", "size": "25,25"}, "pdf": {"size": "190,190"}}


def can_draw(automaton: Drawable, *, hide_dead: bool = False) -> bool:
    """Whether the picture is within the limits: 500 states and 5,000 merged edges."""
    diagram = _diagram(automaton, hide_dead)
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
) -> str:
    """Draw any automaton as one `<svg>` element, with no ids, so that a page can hold many.

    Args:
        hide_dead: Leave out the states from which nothing is accepted, or from which a Moore
            machine only ever outputs None.
        word: Highlight its path in blue. A transition system's begins in state 0.
        marked: Transitions (state, symbol) to draw red and dashed.

    Raises:
        AutomatonError: It is too large (see `can_draw`), or `word` or `marked` does not fit it.
    """
    return render(automaton, "svg", hide_dead, word, marked).decode()


def render(
    automaton: Drawable,
    kind: str,
    hide_dead: bool,
    word: WordLike | None,
    marked: Iterable[tuple[int, str]],
) -> bytes:
    diagram = _diagram(automaton, hide_dead)
    edges = drawable_edges(diagram)
    taken = set() if word is None else automaton._edges_taken(word)
    source, program = picture_source(diagram, edges, taken, _check_marks(automaton, marked))
    with open_graph(source) as graph, fallback_font():
        graph.graph_attr.update(_PAGE[kind])
        picture: bytes = graph.draw(format=kind, prog=program)
    if kind != "svg":
        return picture
    # Graphviz escapes < and " in labels, so these patterns meet only its own markup.
    picture = re.sub(rb"(?s)<!--.*?-->\n?|<title>.*?</title>\n?", b"", picture)
    return re.sub(rb'<g id="\w+"', b"<g", picture[picture.index(b"<svg") :])


def _diagram(automaton: Drawable, hide_dead: bool) -> Diagram:
    if not isinstance(automaton, Drawable):
        raise AutomatonError(f"Expected an automaton to draw, not {brief(automaton)}.")
    return automaton._diagram(hide_dead)


def _check_marks(automaton: Drawable, marked: Iterable[tuple[int, str]]) -> set[tuple[int, str]]:
    marks = [tuple(mark) if isinstance(mark, Iterable) else mark for mark in marked]
    present = {edge[:2] for edge in automaton._diagram(False).edges} if marks else set()
    for mark in marks:
        if mark not in present:
            raise AutomatonError(
                f"marked holds {brief(mark)}, which is no (state, symbol) pair here."
            )
    return set(marks)  # type: ignore[arg-type]
