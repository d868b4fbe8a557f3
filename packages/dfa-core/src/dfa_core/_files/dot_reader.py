"""Read DOT as this package, AALpy, LearnLib, PySimpleAutomata or a person writes it."""

import re

from .._errors import AutomatonError, brief
from .dot_graph import DotGraph, Edges, Nodes, parse_dot, unescape
from .dot_stamped import in_written_order, read_stamped
from .json_format import Stored
from .listing import EMPTY_MOVES, Listing, typed_outputs

_UNSEEN_SHAPES = {"none", "point", "plain", "plaintext"}


def read_dot(text: str) -> Stored:
    graph = parse_dot(text)
    states, edges, starts = _without_markers(graph)
    listing = Listing()
    for name in states:
        listing.state(name)
    listing.starts = [listing.state(name) for name in starts]
    accepting = [number for number, node in enumerate(states.values()) if _is_accepting(node)]
    if graph.stamp:
        return in_written_order(read_stamped(graph.stamp, listing, states, edges, accepting), text)
    outputs = _state_outputs(states, bool(accepting))
    if outputs is None and not accepting and (steps := _mealy_steps(edges)):
        for tail, symbol, _, head in steps:
            listing.add_edge(tail, symbol, head)
        return listing.mealy(typed_outputs([output for _, _, output, _ in steps]))
    # In a complete table from AALpy or LearnLib a label is one symbol, whatever it looks like.
    labels = {label for _, label, _ in edges}
    literal = "__start0" in graph.nodes and len({e[:2] for e in edges}) == len(edges) == len(
        states
    ) * len(labels)
    symbols = {label: [unescape(label)] if literal else _symbols(label) for label in labels}
    for tail, label, head in edges:
        for move in symbols[label]:
            listing.add_edge(tail, move, head)
    return listing.acceptor(accepting) if outputs is None else listing.moore(typed_outputs(outputs))


def _without_markers(graph: DotGraph) -> tuple[Nodes, Edges, list[str]]:
    """States, edges and start states. A marker is an unseen node that points at a start."""
    real = {head for _, _, head in graph.edges}
    real |= {tail for tail, label, _ in graph.edges if label.strip().lower() not in ("", "start")}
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
    return node["shape"].lower().startswith("double") or node["peripheries"] == "2"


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


def _mealy_steps(edges: Edges) -> list[tuple[str, str, str, str]]:
    """(tail, input, output, head) from `input/output`, or from `a | b<br/>output` in HTML."""
    steps, plain = [], []
    for tail, label, head in edges:
        if len(parts := re.split(r"<br\s*/>", label, maxsplit=1)) == 2:
            inputs = parts[0].removeprefix("<").split("|")
            output = parts[1].removesuffix(">") if label.startswith("<") else parts[1]
        else:
            symbol, slash, output = label.partition(" / " if " / " in label else "/")
            inputs = [symbol] if slash and symbol.strip() else []
        steps += [(tail, unescape(s.strip()), unescape(output.strip()), head) for s in inputs]
        plain += [] if inputs else [label]
    if steps and plain:
        if len(plain) > len(steps):
            return []
        raise AutomatonError(
            f"Most edges read `input/output`, as in a Mealy machine, but {brief(plain[0])} does "
            "not. Give it an output, or mark the accepting states of a DFA with doublecircle."
        )
    return steps


def _symbols(label: str) -> list[str | None]:
    """The symbols of a label such as `a, b`. Commas inside brackets belong to the symbol."""
    parts = re.findall(r"(?:\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|[^,])+", label)
    if ",".join(parts) != label or not all(part.strip() for part in parts):
        return [unescape(label)]
    symbols = [unescape(part.strip()) for part in parts]
    return [None if symbol in EMPTY_MOVES else symbol for symbol in symbols]
