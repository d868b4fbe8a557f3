"""Read DOT as this package, AALpy, LearnLib, PySimpleAutomata or a person writes it."""

import re

from .._errors import AutomatonError, brief
from .dot_edges import mealy_steps, one_line_each, symbols_of
from .dot_graph import DotGraph, Edges, Nodes, parse_dot, unescape
from .dot_stamped import in_written_order, read_stamped
from .json_format import Stored
from .listing import Listing, typed_outputs

_UNSEEN_SHAPES = {"none", "point", "plain", "plaintext"}
_NO_MARKS = {
    "label",
    "root",
    "initial",
    "pos",
    "width",
    "height",
    "id",
    "tooltip",
    "group",
    "texlbl",
}


def read_dot(text: str) -> Stored:
    graph = parse_dot(text)
    if not graph.stamp:
        _refuse_flexfringe(graph)
    states, edges, starts = _without_markers(graph)
    listing = Listing()
    for name in states:
        listing.state(name)
    listing.starts = [listing.state(name) for name in starts]
    accepting = [number for number, node in enumerate(states.values()) if _is_accepting(node)]
    if graph.stamp:
        return in_written_order(read_stamped(graph.stamp, listing, states, edges, accepting), text)
    edges = one_line_each(edges)
    outputs = _state_outputs(states, bool(accepting))
    if outputs is None and not accepting and (steps := mealy_steps(edges)):
        for tail, symbol, _, head in steps:
            listing.add_edge(tail, symbol, head)
        return listing.mealy(typed_outputs([output for _, _, output, _ in steps]))
    if outputs is None and not accepting:
        _refuse_unknown_marks(states)
    # In a complete table from AALpy or LearnLib a label is one symbol, whatever it looks like.
    labels = {label for _, label, _ in edges}
    literal = "__start0" in graph.nodes and len({e[:2] for e in edges}) == len(edges) == len(
        states
    ) * len(labels)
    symbols = {label: [unescape(label)] if literal else symbols_of(label) for label in labels}
    for tail, label, head in edges:
        for move in symbols[label]:
            listing.add_edge(tail, move, head)
    return listing.acceptor(accepting) if outputs is None else listing.moore(typed_outputs(outputs))


def _without_markers(graph: DotGraph) -> tuple[Nodes, Edges, list[str]]:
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
    starts = [head for tail, _, head in graph.edges if tail not in states]
    starts += [
        n for n, node in states.items() if "true" in (node["root"].lower(), node["initial"].lower())
    ]
    if not starts:
        raise AutomatonError(
            "The graph has no start state. Add `__start0 [shape=none]` and `__start0 -> STATE`."
        )
    edges = [edge for edge in graph.edges if edge[0] in states]
    for tail, label, head in edges:
        if not label:
            raise AutomatonError(
                f"The edge {brief(tail)} -> {brief(head)} has no label. Give it a symbol, or ε for "
                "an empty move."
            )
    return states, edges, starts


def _is_accepting(node: dict[str, str]) -> bool:
    doubled = node["shape"].lower().startswith("double") or node["peripheries"] == "2"
    return doubled or "accepting" in node["style"]


def _state_outputs(states: Nodes, has_accepting: bool) -> list[str] | None:
    """Moore outputs, from AALpy's records `name|output` or LearnLib's `name / output`."""
    records = any(node["shape"].lower().endswith("record") for node in states.values())
    if has_accepting and not records:
        return None
    outputs = {}
    for name, node in states.items():
        label = node["label"].strip()
        label = label[1:-1] if label.startswith("{") and label.endswith("}") else label
        parts = re.split(r"(?<!\\)\|" if records else r" / |\|", label, maxsplit=1)
        if len(parts) == 2:
            outputs[name] = unescape(parts[1].strip())
    if outputs and (bare := [name for name in states if name not in outputs]):
        raise AutomatonError(
            f"State {brief(next(iter(outputs)))} has an output, but {brief(bare[0])} has none. "
            "Label every state of a Moore machine `name|output`."
        )
    return list(outputs.values()) or None


def _refuse_flexfringe(graph: DotGraph) -> None:
    for name, node in graph.nodes.items():
        if re.search(r"(?s)#\d+.*(?:fin|path):", node["label"]):
            raise AutomatonError(
                f"State {brief(name)} has FlexFringe's counts of words as its label, and those do "
                "not settle which states accept. Label each state by its name alone, mark the "
                "accepting ones shape=doublecircle, and start with `__start0 -> STATE`."
            )


def _refuse_unknown_marks(states: Nodes) -> None:
    """Where no state accepts, some other mark may have been meant to say so."""
    first = next(iter(states.values()))
    for name, node in states.items():
        odd = [key for key in node.keys() - _NO_MARKS if node[key] != first[key]]
        odd += ["label"] * bool(re.search(r"\\[nlr]|[\n:=]|(?i:accept|final)", node["label"]))
        if odd:
            raise AutomatonError(
                f"No state accepts, but state {brief(name)} has a {min(odd)} whose meaning is not "
                "known. Mark the accepting states shape=doublecircle. If there are none, give all "
                "states the same look and a plain name."
            )
