"""The states and arrows of a picture with their text and colours, before any layout or escaping."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from .._labels import label_text
from .._limits import DRAWN_EDGES, DRAWN_STATES
from .diagram import Diagram, Edge

Style: TypeAlias = Literal["plain", "taken", "marked"]

_LINE, _LINES = 24, 6  # characters a line of symbols, lines a label
_LONGEST_TEXT, _LONGEST_LEGEND = 40, 120  # characters a symbol or a caption's line; a legend's
_MOVES = 16  # lines a label, where each is a move with its operation
_VISITED = "#d6e7fb"


@dataclass(frozen=True)
class Node:
    state: int
    lines: list[str]
    boxed: bool
    accepting: bool
    fill: str | None


@dataclass(frozen=True)
class Arrow:
    """All the edges of one style between two states."""

    tail: int
    head: int
    lines: list[str]
    style: Style


@dataclass(frozen=True)
class Figure:
    nodes: list[Node]
    arrows: list[Arrow]
    starts: Collection[int]
    legend: list[str]
    downwards: bool  # layers run from top to bottom, not from left to right


def drawable_edges(diagram: Diagram) -> list[Edge]:
    """The edges, or an error as soon as the picture proves too large."""
    DRAWN_STATES.check(len(diagram.states), f"An automaton of {len(diagram.states):,} states")
    edges, pairs = [], set()
    for edge in diagram.edges:
        edges.append(edge)
        pairs.add((edge[0], edge[2]))
        DRAWN_EDGES.check(len(pairs), "This automaton")
    return edges


def nodes_of(
    diagram: Diagram, taken: Collection[Edge], captions: Mapping[int, str], fills: Mapping[int, str]
) -> list[Node]:
    visited = {state for tail, _, head in taken for state in (tail, head)}
    nodes = []
    for state in diagram.states:
        lines = [str(state)]
        if diagram.labels is not None and diagram.spelt:
            lines += _lines(str(diagram.labels[state]), _LONGEST_LEGEND)
        elif diagram.labels is not None:
            lines.append(_visible(label_text(diagram.labels[state])))
        if diagram.chance is not None and state in diagram.accepting:
            lines.append(f"end {_chance_text(diagram.chance(state, None))}")
        if captions:
            lines = [" / ".join(lines), *_lines(captions.get(state, ""), _LONGEST_TEXT)]
        boxed = len(lines) > 1 or bool(captions or diagram.chance)  # a circle wastes space on text
        fill = _VISITED if state in visited else fills.get(state)
        nodes.append(Node(state, lines, boxed, state in diagram.accepting, fill))
    return nodes


def arrows_of(
    edges: list[Edge],
    taken: Collection[Edge],
    marked: Collection[tuple[int, str]],
    diagram: Diagram,
) -> list[Arrow]:
    merged: defaultdict[tuple[int, int, Style], list[str | None]] = defaultdict(list)
    for edge in edges:
        style: Style = "marked" if edge[:2] in marked else "taken" if edge in taken else "plain"
        merged[edge[0], edge[2], style].append(edge[1])
    return [
        Arrow(tail, head, _symbol_lines(symbols, tail, diagram), style)
        for (tail, head, style), symbols in merged.items()
    ]


def legend_of(text: str) -> list[str]:
    return _lines(text, _LONGEST_LEGEND)


def symbol_text(symbol: str) -> str:
    return _visible(symbol, quoted="," in symbol or symbol == "ε")


def _symbol_lines(symbols: list[str | None], tail: int, diagram: Diagram) -> list[str]:
    if diagram.spelt:
        more = len(symbols) - _MOVES
        return [*map(str, symbols[:_MOVES]), *[f"and {more} more"] * (more > 0)]
    lines: list[list[str]] = [[]]
    for index, symbol in enumerate(symbols):
        text = "ε" if symbol is None else symbol_text(symbol)
        if diagram.chance is not None:
            text += f": {_chance_text(diagram.chance(tail, symbol))}"
        if lines[-1] and len(", ".join([*lines[-1], text])) > _LINE:
            if len(lines) == _LINES:
                lines.append([f"and {len(symbols) - index} more"])
                break
            lines.append([])
        lines[-1].append(text)
    return [", ".join(line) + ("" if line is lines[-1] else ",") for line in lines]


def _chance_text(chance: float) -> str:
    """Two decimals, or more digits where those would turn it into 0 or 1."""
    if chance in (0, 1):
        return f"{chance:.0f}"
    return f"{chance:.1g}" if chance < 0.005 else ">0.99" if chance >= 0.995 else f"{chance:.2f}"


def _lines(text: str, longest: int) -> list[str]:
    lines = [_visible(line, longest=longest) for line in text.split("\n") if line]
    return lines if len(lines) <= _LINES else [*lines[: _LINES - 1], "…"]


def _visible(text: str, quoted: bool = False, longest: int = _LONGEST_TEXT) -> str:
    if len(text) > longest:
        text = text[: longest - 1] + "…"
    if quoted or not text or not text.isprintable() or text != text.strip():
        return repr(text)
    return text
