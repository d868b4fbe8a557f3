"""The DOT text of a picture. Every label is quoted and escaped, so users' text stays text."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from .._limits import DRAWN_EDGES, DRAWN_STATES
from .diagram import Diagram, Edge

# `dot` draws best but takes minutes on dense graphs and cannot be interrupted; `neato` is quick.
_DOT_EDGES = 120
_LINE, _LINES, _LONGEST_TEXT = 24, 6, 40  # characters a line, lines a label, characters a symbol
_FONT = 'fontsize=12, fontname="Helvetica,Arial,sans-serif"'
_PLAIN = ""
_TAKEN = ', color="#0b62c4", fontcolor="#0b62c4", penwidth=2.4'
_MARKED = ', color="#c62828", fontcolor="#c62828", penwidth=2, style=dashed'


def drawable_edges(diagram: Diagram) -> list[Edge]:
    """The edges, or an error as soon as the picture proves too large."""
    DRAWN_STATES.check(len(diagram.states), f"An automaton of {len(diagram.states):,} states")
    edges, pairs = [], set()
    for edge in diagram.edges:
        edges.append(edge)
        pairs.add((edge[0], edge[2]))
        DRAWN_EDGES.check(len(pairs), "This automaton")
    return edges


def picture_source(
    diagram: Diagram,
    edges: list[Edge],
    taken: Collection[Edge],
    marked: Collection[tuple[int, str]],
) -> tuple[str, str]:
    """The DOT text, and the layout program to run on it."""
    merged: defaultdict[tuple[int, int, str], list[str | None]] = defaultdict(list)
    for edge in edges:
        style = _MARKED if edge[:2] in marked else _TAKEN if edge in taken else _PLAIN
        merged[edge[0], edge[2], style].append(edge[1])
    layered = sum(tail != head for tail, head, _ in merged) <= _DOT_EDGES
    length = 1.5 + len(merged) ** 0.5 / 6
    lines = [
        "digraph {",
        "rankdir=LR; pad=0.1" if layered else "overlap=scale; outputorder=edgesfirst; maxiter=200",
        f'node [shape=circle, style=filled, fillcolor=white, color="#333333", {_FONT}]',
        f'edge [color="#666666", arrowsize=0.7, len={length:.2f}, {_FONT}]',
        *_nodes(diagram, {state for tail, _, head in taken for state in (tail, head)}),
    ]
    for (tail, head, style), symbols in merged.items():
        # A second loop would run through the first one's label, so it hangs below the state.
        below = style and tail == head and (tail, head, _PLAIN) in merged
        ports = ", tailport=s, headport=s" if below else ""
        lines.append(f'{tail} -> {head} [label="{_edge_label(symbols)}"{style}{ports}]')
    return "\n".join([*lines, "}"]), "dot" if layered else "neato"


def _nodes(diagram: Diagram, visited: set[int]) -> Iterator[str]:
    for start in diagram.starts:
        yield f'start{start} [shape=none, style="", label="", width=0, height=0]'
        yield f"start{start} -> {start} [len=0.8]"
    for state in diagram.states:
        look = f'label="{state}"'
        if diagram.labels is not None:
            output = _escape(_visible(str(diagram.labels[state])))
            look = f'label="{state}\\n{output}", shape=box, style="filled,rounded"'
        elif state in diagram.accepting:
            look += ", shape=doublecircle, width=0.42"
        if state in visited:
            look += ', fillcolor="#d6e7fb"'
        yield f"{state} [{look}]"


def _edge_label(symbols: list[str | None]) -> str:
    lines: list[list[str]] = [[]]
    for index, symbol in enumerate(symbols):
        text = "ε" if symbol is None else _visible(symbol, quoted="," in symbol or symbol == "ε")
        if lines[-1] and len(", ".join([*lines[-1], text])) > _LINE:
            if len(lines) == _LINES:
                lines.append([f"and {len(symbols) - index} more"])
                break
            lines.append([])
        lines[-1].append(text)
    return ",\\n".join(_escape(", ".join(line)) for line in lines)


def _visible(text: str, quoted: bool = False) -> str:
    if len(text) > _LONGEST_TEXT:
        text = text[: _LONGEST_TEXT - 1] + "…"
    if quoted or not text or not text.isprintable() or text != text.strip():
        return repr(text)
    return text


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
