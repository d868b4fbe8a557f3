"""The nodes and edges of a DOT file, parsed by Graphviz, with its silent omissions closed off."""

import html
import re
from dataclasses import dataclass

from .._errors import AutomatonError, brief
from .._graphviz import open_graph

Nodes = dict[str, dict[str, str]]  # attributes, by node name
Edges = list[tuple[str, str, str]]  # tail, label, head

_ATTRIBUTES = ("label", "shape", "style", "root", "initial", "peripheries", "output_type")
_TOKEN = r'(?ms)"(?:\\.|[^"\\])*+"|(?P<comment>//[^\n]*|^#[^\n]*|/\*.*?(?:\*/|\Z))|->|<>|\w+|\S'
_UNSAFE_NAME = r'""|<>|"%[^"\\]*"|"?charset"?'


@dataclass(frozen=True)
class DotGraph:
    stamp: str  # the `dfa_core` attribute, on files that this package wrote
    nodes: Nodes
    edges: Edges  # in the direction of their arrows


def parse_dot(text: str) -> DotGraph:
    with open_graph(_mended(text)) as graph:
        if not graph.is_directed():
            raise AutomatonError("This graph is undirected. An automaton needs `digraph` and `->`.")
        declared = list(graph.node_attr.keys())
        blank = dict.fromkeys(_ATTRIBUTES, "")
        nodes = {
            str(node): blank | {key: node.attr[key] or "" for key in declared}
            for node in graph.nodes_iter()
        }
        turned = "dir" in set(graph.edge_attr.keys())
        edges = [
            _directed(str(e[0]), e.attr["label"] or "", str(e[1]), e.attr["dir"] if turned else "")
            for e in graph.edges_iter()
        ]
        return DotGraph(graph.graph_attr.get("dfa_core") or "", nodes, edges)


def _directed(tail: str, label: str, head: str, direction: str | None) -> tuple[str, str, str]:
    if direction in ("both", "none") and tail != head:
        raise AutomatonError(
            f"The edge {brief(tail)} -> {brief(head)} has dir={direction}. Give each transition "
            "an arrow of its own."
        )
    return (head, label, tail) if direction == "back" else (tail, label, head)


def unescape(label: str) -> str:
    """A label's text as Graphviz would draw it."""
    return re.sub(r"\\([\\|{}<> ])|&#([0-9]{1,6});|&#?\w+;", _character, label)


def _character(match: re.Match[str]) -> str:
    return match[1] or (chr(int(match[2])) if match[2] else html.unescape(match[0]))


def _mended(text: str) -> str:
    """The text, mended where Graphviz or pygraphviz would misread it.

    They ignore whatever follows the graph, merge a `strict` graph's parallel edges, cannot list a
    node called "" (a common start marker) or "%...", and would decode again by a `charset`.
    """
    depth = angles = 0
    closed, previous = False, ""

    def mend(token: re.Match[str]) -> str:
        nonlocal depth, angles, closed, previous
        if token["comment"]:
            return token[0]
        if closed and token[0] != ";":
            line = text.count("\n", 0, token.start()) + 1
            raise AutomatonError(
                f"Line {line} comes after the graph's closing brace. Keep one graph in a file."
            )
        is_value, previous = previous in ("=", "+"), token[0]
        if token[0] in ("<", ">"):
            angles = max(angles + (1 if token[0] == "<" else -1), 0)
        elif token[0] in ("{", "}") and not angles:
            depth += 1 if token[0] == "{" else -1
            closed = not depth
        elif not is_value and not angles and re.fullmatch(_UNSAFE_NAME, token[0]):
            return '" ' + token[0].strip('"') + ' "'
        return "" if not depth and token[0].lower() == "strict" else token[0]

    return re.sub(_TOKEN, mend, text)
