"""What other tools' edge labels mean. A label that could mean something else is refused."""

import re
from collections.abc import Iterable

from .._errors import AutomatonError, brief
from .dot_graph import DotGraph, Edge, unescape
from .listing import Kind, Listing
from .notation import (
    A_STACK,
    A_WEIGHT,
    EMPTY_MOVES,
    FRACTION,
    STACK,
    WEIGHT,
    other_notation,
    refusal,
)

_ITEM = r"(?:\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|[^,])+"  # a comma inside brackets parts nothing
BREAK = r"<(?i:br)\b[^<>]*>"
_ADVICE = "Label each edge with plain symbols, as in `a, b`."


def lines_of(label: str) -> list[str]:
    """The lines of a label that are not blank. A label of one line keeps its spaces."""
    parts = re.findall(r"(\\[nlr]|\n)|((?:\\[^nlr]|[^\\\n]|\\$)+)", label)
    lines = [text.strip() for _, text in parts if text.strip()]
    return lines if lines and any(end for end, _ in parts) else [label]


class EdgeLabels:
    """Reads a graph's edges into a listing."""

    def __init__(self, graph: DotGraph, listing: Listing, kind: Kind | None) -> None:
        self._graph, self._listing, self._kind = graph, listing, kind

    def add_moves(self, edges: list[Edge], kind: Kind) -> list[int]:
        """Add the moves that labels such as `a, b` list, and return the edge of each."""
        literal = "__start0" in self._graph.nodes and self._is_table(edges)
        firsts = {edge.label: edge for edge in reversed(edges)}
        # In a learner's complete table a label is one symbol, even if it holds a comma.
        whole = literal and len(firsts) > 1
        listed = {
            label: [
                unescape(item) for line in lines_of(label) for item in _items(line, whole=whole)
            ]
            for label in firsts
        }
        origins = []
        for index, (tail, label, head) in enumerate(edges):
            for symbol in listed[label]:
                empty = symbol in EMPTY_MOVES and not whole
                self._listing.add_edge(tail, None if empty else symbol, head)
                origins.append(index)
        if self._kind is None and (found := self._other_notation(listed, literal)):
            raise self._refusal(firsts[found[0]], found[1], kind)
        return origins

    def add_mealy_moves(self, edges: list[Edge]) -> list[str]:
        """Add `input/output`, or `a | b<br/>output` in HTML, and return each move's output."""
        divider = self._divider(edges)
        lines = [edge._replace(label=line) for edge in edges for line in lines_of(edge.label)]
        whole = [step for edge in lines for step in self._steps(edge, divider)]
        pieces = [e._replace(label=piece) for e in lines for piece in _pieces(e.label, divider)]
        apart = [step for edge in pieces for step in self._steps(edge, divider)]
        # `a/0, b/1` lists two steps, unless the table is complete only with that as one output.
        complete = [self._is_table([edge for edge, _ in steps]) for steps in (whole, apart)]
        steps = whole if complete == [True, False] else apart
        origins = self.add_moves([edge for edge, _ in steps], "mealy")
        if self._kind is None:
            # `a,Z/AZ` lists the inputs a and Z only if that completes the table.
            lists = len(origins) > len(steps) and not self._is_table(self._listing.edges)
            weighted = all(re.fullmatch(rf"{WEIGHT}|{FRACTION}|\d+", y) for _, y in steps)
            for edge in lines:
                symbol, _, output = edge.label.partition(divider)
                if re.fullmatch(STACK, edge.label) or (lists and len(_items(symbol)) > 1):
                    raise self._refusal(edge, A_STACK, "mealy")
                if weighted and not output.strip().isdigit() and divider in edge.label:
                    raise self._refusal(edge, A_WEIGHT, "mealy")
                if re.fullmatch(r"[^,]{1,3}, ?[LRSN]", output.strip()):
                    raise self._refusal(edge, A_STACK, "mealy")
        return [steps[index][1] for index in origins]

    def _other_notation(
        self, listed: dict[str, list[str]], literal: bool
    ) -> tuple[str, str] | None:
        """A label that is no list of plain symbols, and what it seems to be."""
        symbols = {symbol for items in listed.values() for symbol in items} - EMPTY_MOVES
        seems = {symbol: other_notation(symbol, () if literal else symbols) for symbol in symbols}
        # Beside a plain symbol in a complete table, odd ones are symbols too.
        excused = literal and not all(seems.values())
        for label, items in sorted(listed.items()):
            odd = [seems[item] for item in items if seems.get(item)]
            if odd and (not excused or re.fullmatch(STACK, label)):
                return label, other_notation(unescape(label), ()) or str(odd[0])
            if len(items) > 1 and re.fullmatch(FRACTION, items[-1]):
                return label, A_WEIGHT
            if len(set(items)) < len(items):
                return label, A_STACK
        # Labels such as `a,12` and `0,1,R` keep each kind of thing in its own place.
        firsts, lasts = ({items[place] for items in listed.values()} for place in (0, -1))
        if len(listed) > 1 and firsts.isdisjoint(lasts):
            if all(s.lstrip("+-").isdigit() for s in lasts) and not any(map(str.isdigit, firsts)):
                return min(listed), A_WEIGHT
            if self._listing.nondeterminism():
                return min(listed), A_STACK
        return None

    def _is_table(self, edges: Iterable[tuple[object, object, object]]) -> bool:
        """Whether every state has each label exactly once."""
        cells = [(tail, label) for tail, label, _ in edges]
        size = len(self._listing.numbers) * len({label for _, label in cells})
        return len(set(cells)) == len(cells) == size

    def _steps(self, edge: Edge, divider: str) -> list[tuple[Edge, str]]:
        """Edges with their inputs alone, and their outputs."""
        label = edge.label
        if len(parts := re.split(BREAK, label, maxsplit=1)) == 2:
            inputs = parts[0].removeprefix("<").split("|")
            output = parts[1].removesuffix(">") if label.startswith("<") else parts[1]
        else:
            symbol, slash, output = label.partition(divider)
            inputs = [symbol * bool(slash)]
        if not all(symbol.strip() for symbol in inputs):
            raise AutomatonError(
                f"Line {self._graph.line(*edge)}: the label {brief(label)} is not `input/output`, "
                "though this seems to be a Mealy machine. Give it both, or mark the accepting "
                "states of a DFA with shape=doublecircle."
            )
        return [(edge._replace(label=s.strip()), unescape(output.strip())) for s in inputs]

    def _divider(self, edges: list[Edge]) -> str:
        """LearnLib writes `input / output` and AALpy `input/output`. Either may hold a slash."""
        if not edges or not all(" / " in label for _, label, _ in edges):
            return "/"
        tight, spaced = (
            [(tail, label.partition(mark)[0].strip()) for tail, label, _ in edges]
            for mark in ("/", " / ")
        )
        if set(tight) & set(spaced) or len(set(tight)) < len(tight) or not all(s for _, s in tight):
            return " / "
        if len({symbol for _, symbol in tight}) < len({symbol for _, symbol in spaced}):
            return "/"
        raise AutomatonError(
            f"Line {self._graph.line(*edges[0])}: in labels such as {brief(edges[0].label)}, "
            "either slash may end the input. Write the other one as &#47;."
        )

    def _refusal(self, edge: Edge, seems: str, kind: Kind) -> AutomatonError:
        finding = f"the label {brief(edge.label)} seems to be {seems}"
        advice = "Label each edge `input/output`." if kind == "mealy" else _ADVICE
        return refusal(self._graph.line(edge.label, *edge), finding, advice, kind)


def _items(label: str, *, whole: bool = False) -> list[str]:
    items = re.findall(_ITEM, label)
    if whole or ",".join(items) != label or not all(item.strip() for item in items):
        return [label]
    return [item.strip() for item in items]


def _pieces(label: str, divider: str) -> list[str]:
    """The steps of a label such as `a/0, b/1` or `a/0; b/1`."""
    for pieces in _items(label), label.split("; "), label.split(" | "):
        if len(pieces) > 1 and all(piece.count(divider) == 1 for piece in pieces):
            return pieces
    return [label]
