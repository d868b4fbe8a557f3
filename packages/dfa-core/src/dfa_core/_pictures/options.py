"""The options of a picture, checked against the automaton."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .._errors import AutomatonError, brief, state_number
from .._types import WordLike
from .diagram import Diagram, Drawable
from .figure import Figure, arrows_of, drawable_edges, legend_of, nodes_of

_CAPTIONS_IN_A_ROW = 7  # more would be too wide for a page


@dataclass(frozen=True)
class Options:
    """The keywords of `to_svg` and `draw`."""

    hide_dead: bool = False
    word: WordLike | None = None
    marked: Iterable[tuple[int, str]] = ()
    captions: Mapping[int, str] | None = None
    fills: Mapping[int, str] | None = None
    legend: str = ""


def figure_of(automaton: Drawable, options: Options) -> Figure:
    diagram = diagram_of(automaton, options.hide_dead)
    edges = drawable_edges(diagram)
    taken = set() if options.word is None else automaton._edges_taken(options.word)
    captions = _by_state(automaton, options.captions, "captions", "(?s).*", "a string")
    fills = _by_state(automaton, options.fills, "fills", "#[0-9a-fA-F]{6}", "like '#ffcc00'")
    if not isinstance(options.legend, str):
        raise AutomatonError(f"legend must be a string, not {brief(options.legend)}.")
    return Figure(
        nodes_of(diagram, taken, captions, fills),
        arrows_of(edges, taken, _marks(automaton, options.marked), diagram),
        diagram.starts,
        legend_of(options.legend),
        downwards=bool(captions) and len(diagram.states) > _CAPTIONS_IN_A_ROW,
    )


def diagram_of(automaton: Drawable, hide_dead: bool) -> Diagram:
    if not isinstance(automaton, Drawable):
        raise AutomatonError(f"Expected an automaton to draw, not {brief(automaton)}.")
    return automaton._diagram(hide_dead)


def _by_state(
    automaton: Drawable, texts: Mapping[int, str] | None, name: str, pattern: str, wanted: str
) -> Mapping[int, str]:
    if texts is None:
        return {}
    if not isinstance(texts, Mapping):
        raise AutomatonError(f"{name} must be a mapping from states, not {brief(texts)}.")
    size = len(automaton._diagram(False).states)
    for state, text in texts.items():
        state_number(state, f"A state in {name}", size)
        if not isinstance(text, str) or not re.fullmatch(pattern, text):
            raise AutomatonError(f"{name}[{state}] must be {wanted}, not {brief(text)}.")
    return texts


def _marks(automaton: Drawable, marked: Iterable[tuple[int, str]]) -> set[tuple[int, str]]:
    marks = [tuple(mark) if isinstance(mark, Iterable) else mark for mark in marked]
    present = {edge[:2] for edge in automaton._diagram(False).edges} if marks else set()
    for mark in marks:
        if mark not in present:
            raise AutomatonError(
                f"marked holds {brief(mark)}, which is no (state, symbol) pair here."
            )
    return set(marks)  # type: ignore[arg-type]
