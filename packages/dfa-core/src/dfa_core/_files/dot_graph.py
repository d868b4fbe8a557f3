"""The nodes and edges of a DOT file, parsed by Graphviz, with its silent omissions closed off."""

import html
import re
from dataclasses import dataclass

from .._errors import AutomatonError
from .._graphviz import open_graph

_ATTRIBUTES = ("label", "shape", "style", "root", "initial", "peripheries", "output_type")
_TOKEN = r'(?ms)"(?:\\.|[^"\\])*+"|//[^\n]*|^#[^\n]*|/\*.*?(?:\*/|\Z)|->|(?P<mark>[{}<>]|\w+)'


@dataclass(frozen=True)
class DotGraph:
    stamp: str  # the `dfa_core` attribute, on files that this package wrote
    nodes: dict[str, dict[str, str]]
    edges: list[tuple[str, str, str]]  # tail, label, head


def parse_dot(text: str) -> DotGraph:
    with open_graph(_single_graph(text)) as graph:
        if not graph.is_directed():
            raise AutomatonError("This graph is undirected. An automaton needs `digraph` and `->`.")
        declared = [key for key in _ATTRIBUTES if key in set(graph.node_attr.keys())]
        blank = dict.fromkeys(_ATTRIBUTES, "")
        nodes = {
            str(node): blank | {key: node.attr[key] or "" for key in declared}
            for node in graph.nodes_iter()
        }
        edges = [(str(e[0]), e.attr["label"] or "", str(e[1])) for e in graph.edges_iter()]
        return DotGraph(graph.graph_attr.get("dfa_core") or "", nodes, edges)


def unescape(label: str) -> str:
    """A label's text as Graphviz would draw it."""
    return re.sub(r"\\([\\|{}<> ])|&#([0-9]{1,6});|&#?\w+;", _character, label)


def _character(match: re.Match[str]) -> str:
    return match[1] or (chr(int(match[2])) if match[2] else html.unescape(match[0]))


def _single_graph(text: str) -> str:
    """Graphviz ignores whatever follows the graph, and merges parallel edges if it is `strict`."""
    depth = angles = 0
    closed, strict = False, None
    for token in re.finditer(_TOKEN, text):
        mark = token["mark"]
        if mark and closed:
            line = text.count("\n", 0, token.start()) + 1
            raise AutomatonError(
                f"Line {line} comes after the graph's closing brace. Keep one graph in a file."
            )
        if mark in ("<", ">"):
            angles = max(angles + (1 if mark == "<" else -1), 0)
        elif mark in ("{", "}") and not angles:
            depth += 1 if mark == "{" else -1
            closed = not depth
        elif mark and not depth and mark.lower() == "strict":
            strict = strict or token
    return text[: strict.start()] + text[strict.end() :] if strict else text
