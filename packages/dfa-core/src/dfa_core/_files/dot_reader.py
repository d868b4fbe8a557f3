"""Read DOT as this package, another tool or a person writes it: the states, and the kind."""

import re

from .._errors import AutomatonError, brief
from .dot_edges import BREAK, EdgeLabels, lines_of
from .dot_graph import FLAGS, DotGraph, Edge, Nodes, parse_dot, unescape
from .dot_stamped import in_written_order, is_own_mealy, read_stamped
from .json_format import Stored
from .listing import Kind, Listing, typed_outputs
from .notation import FRACTION, refusal

_UNSEEN_SHAPES = {"none", "point", "plain", "plaintext"}
_START = r"(?i)[\W\d_]*(?:start|init|initial)?[\W\d_]*"
_DIVIDERS = (r"(?<!\\)\|", " / ", "/")  # between a Moore state's name and its output


def read_dot(text: str, kind: Kind | None) -> Stored:
    graph, own_mealy = parse_dot(text), is_own_mealy(text)
    trusted = bool(kind or graph.stamp or own_mealy)
    if not trusted:
        _refuse_unknown_marks(graph)
    states, edges, starts = _without_markers(graph, trusted)
    listing = Listing(graph.line, trusted)
    for name in states:
        listing.state(name)
    listing.starts = [listing.state(name) for name in starts]
    accepting = [number for number, node in enumerate(states.values()) if _is_accepting(node)]
    if graph.stamp:
        return in_written_order(read_stamped(graph.stamp, listing, states, edges, accepting), text)
    if own_mealy:
        for tail, label, head in edges:
            listing.add_edge(tail, unescape(label.partition("/")[0]), head)
        return listing.mealy(typed_outputs([unescape(e.label.partition("/")[2]) for e in edges]))
    labels = EdgeLabels(graph, listing, kind)
    outputs = None if kind in ("dfa", "mealy") else _state_outputs(graph, states, edges, kind)
    if outputs is not None:
        labels.add_moves(edges, "moore")
        return listing.moore(typed_outputs(outputs))
    stepping = sum(bool(re.search(rf"{BREAK}|\S\s*(?<!<)/", edge.label)) for edge in edges)
    if kind == "mealy" or (not kind and not accepting and 2 * stepping >= len(edges) > 0):
        return listing.mealy(typed_outputs(labels.add_mealy_moves(edges)))
    labels.add_moves(edges, "dfa")
    return listing.acceptor(accepting)


def _refuse_unknown_marks(graph: DotGraph) -> None:
    if key := graph.unknown:
        finding = f"the attribute {brief(key)} may carry a meaning, such as an output or a weight"
        raise refusal(graph.line(key), finding, "Remove it, or move its text into the label.")
    for name, node in graph.nodes.items():
        if re.search(r"#\d+", node["label"]) and re.search("fin:|path:", node["label"]):
            raise AutomatonError(
                f"Line {graph.line(name, 'label')}: state {brief(name)} has FlexFringe's counts of "
                "words as its label, and those do not settle which states accept. Label each state "
                "by its name alone, mark the accepting ones shape=doublecircle, and start with "
                "`__start0 -> STATE`."
            )
        odd = [key for key in FLAGS if node[key].lower() not in ("", "true", "false")]
        odd += ["shape"] * node["shape"].startswith("triple")
        odd += ["peripheries"] * (node["peripheries"] not in ("", "0", "1", "2"))
        if odd:
            finding = f"state {brief(name)} has {odd[0]}={node[odd[0]]}, whose meaning is not known"
            raise refusal(
                graph.line(name, odd[0]), finding, "Mark it shape=doublecircle or circle."
            )


def _without_markers(graph: DotGraph, trusted: bool) -> tuple[Nodes, list[Edge], list[str]]:
    """States, edges and start states. A marker is an unseen node that points at a start."""
    real = {head for _, _, head in graph.edges}
    real |= {
        tail
        for tail, label, _ in graph.edges
        if label.strip().lower() not in ("", "start") and not tail.startswith("__start")
    }
    states = {
        name: node
        for name, node in graph.nodes.items()
        if name in real
        or not (
            name.lower().strip("_0123456789") in ("start", "init")
            or "invis" in node["style"]
            or node["shape"] in _UNSEEN_SHAPES
        )
        or _is_accepting(node)
    }
    arrows = [edge for edge in graph.edges if edge.tail not in states]
    for arrow in () if trusted else arrows:
        # Among several arrows, one from a text is a remark on its state.
        remark = graph.nodes[arrow.tail]["label"].replace("\\N", "") if len(arrows) > 1 else ""
        if arrow.label.strip().lower() not in ("", "start") or not re.fullmatch(_START, remark):
            finding = f"the arrow to {brief(arrow.head)} has a text, so it may not be a plain start"
            raise refusal(graph.line(*arrow), finding, "Remove the text or the arrow.")
    starts = [arrow.head for arrow in arrows]
    starts += [n for n, node in states.items() if _has(node, "root") or _has(node, "initial")]
    if not starts:
        raise AutomatonError(
            "The graph has no start state. Add `__start0 [shape=none]` and `__start0 -> STATE`. If "
            "it is a drawing by OpenFst, foma or HFST, export AT&T text as an .att file instead."
        )
    edges = [edge for edge in graph.edges if edge.tail in states and edge not in graph.spacers]
    for tail, label, head in edges:
        if not label:
            raise AutomatonError(
                f"Line {graph.line(tail, '->', head)}: the edge {brief(tail)} -> {brief(head)} has "
                "no label. Give it a symbol, or ε for an empty move."
            )
    return states, edges, starts


def _has(node: dict[str, str], flag: str) -> bool:
    return node[flag].lower() == "true" or flag in node["style"]


def _is_accepting(node: dict[str, str]) -> bool:
    doubled = node["shape"].lower().startswith("double") or node["peripheries"] == "2"
    return doubled or _has(node, "accepting") or _has(node, "final")


def _state_outputs(
    graph: DotGraph, states: Nodes, edges: list[Edge], kind: Kind | None
) -> list[str] | None:
    """Moore outputs, from labels `name|output` or `name/output`; None if the labels are names."""
    records = [node for node in states.values() if node["shape"].lower().endswith("record")]
    # AALpy's Moore machines are records, beside which it ignores a double circle.
    accepts = any(map(_is_accepting, records or states.values()))
    texts = {name: _shown(name, node, accepts) for name, node in states.items()}
    everywhere = (d for d in _DIVIDERS if all(re.search(d, text) for text in texts.values()))
    divider = next(everywhere, "|".join(_DIVIDERS))
    parts = {name: re.split(divider, text) for name, text in texts.items()}
    linked = {name for tail, _, head in edges for name in (tail, head)}
    for name, text in texts.items() if kind is None else ():
        divided = len(parts[name]) > 1
        if (
            len(parts[name]) > 2
            or (divided and accepts)
            or (name in linked and len(lines_of(text)) > 1)
            or (not divided and re.search(rf"[\s:,=(\[]{FRACTION}", text))
        ):
            raise refusal(
                graph.line(name, states[name]["label"]),
                f"the label {brief(text)} seems to hold more than a state's name"
                + (" and its output" if divided and not accepts else ", such as an output"),
                "Label a DFA's states by name. Label a Moore machine's `name|output`, and let none "
                "accept.",
                "moore" if divided and not accepts else "dfa",
            )
    bare = [name for name in states if len(parts[name]) == 1]
    if bare and (kind or len(bare) < len(states)):
        raise AutomatonError(
            f"Line {graph.line(bare[0])}: the states of a Moore machine have outputs, but "
            f"{brief(bare[0])} has none. Label every state `name|output`."
        )
    return (
        None
        if bare
        else [unescape(re.split(divider, t, maxsplit=1)[1].strip()) for t in texts.values()]
    )


def _shown(name: str, node: dict[str, str], accepts: bool) -> str:
    """A state's label, without HTML's tags or a record's braces. An acceptor's id is a name."""
    text = node["label"].strip()
    if text in ("", "\\N", name):
        return "" if accepts else name
    if re.search(rf"</\w+>|{BREAK}", text):
        text = re.sub(r"<[^<>]*>", "", re.sub(rf"{BREAK}|</(?i:td)>", "\n", text)).strip("<> \n")
    return text[1:-1] if text.startswith("{") and text.endswith("}") else text
