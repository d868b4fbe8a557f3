"""The nodes and edges of a DOT file, parsed by Graphviz, with its silent omissions closed off."""

import html
import re
from dataclasses import dataclass

from .._errors import AutomatonError
from .._graphviz import open_graph

Nodes = dict[str, dict[str, str]]  # attributes, by node name
Edges = list[tuple[str, str, str]]  # tail, label, head

_ATTRIBUTES = ("label", "shape", "style", "root", "initial", "peripheries", "output_type")
_TOKEN = r'(?ms)"(?:\\.|[^"\\])*+"|(?P<comment>//[^\n]*|^#[^\n]*|/\*.*?(?:\*/|\Z))|->|\w+|\S'


@dataclass(frozen=True)
class DotGraph:
    stamp: str  # the `dfa_core` attribute, on files that this package wrote
    nodes: Nodes
    edges: Edges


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
    """Graphviz ignores whatever follows the graph and merges the parallel edges of a `strict` one,
    and pygraphviz cannot list a node called "", which is a common name for the start marker."""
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
        elif token[0] == '""' and not is_value and not angles:
            return '"(unnamed)"'
        return "" if not depth and token[0].lower() == "strict" else token[0]

    return re.sub(_TOKEN, mend, text)
