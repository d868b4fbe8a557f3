"""The nodes and edges of a DOT file, parsed by Graphviz, with its silent omissions closed off."""

import html
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from .._errors import AutomatonError, brief
from .._graphviz import open_graph

Nodes = dict[str, dict[str, str]]  # attributes, by node name


class Edge(NamedTuple):
    tail: str
    label: str
    head: str


# The attributes that the readers look at, and Graphviz's and dot2tex's that change only the look.
_ATTRIBUTES = ("label", "shape", "style", "peripheries", "output_type")
FLAGS = ("root", "initial", "accepting", "final")
_VISUAL = re.compile(
    r"\w*(?:color|colorscheme|width|pos|_lp|URL|href|tooltip|style|clip|port)|font\w+|_\w+_"
    r"|label(?:font\w+|angle|distance|float|loc)|arrow\w+|same(?:head|tail)|l(?:p|en|head|tail|ayer)"
    r"|height|margin|fixedsize|regular|sides|skew|distortion|orientation|gradientangle|image\w*|pin"
    r"|xlp|rects|vertices|id|key|class|comment|group|order(?:ing)?|rank\w*|nojustify|sortv|area|size"
    r"|weight|minlen|constraint|decorate|texlbl|texmode|topath|samplepoints|showboxes|target"
)
_TOKEN = r'(?ms)"(?:\\.|[^"\\])*+"|(?P<comment>//[^\n]*|^#[^\n]*|/\*.*?(?:\*/|\Z))|->|<>|\w+|\S'
_UNSAFE_NAME = r'""|<>|"%[^"\\]*"|"?charset"?'


@dataclass(frozen=True)
class DotGraph:
    text: str
    stamp: str  # the `dfa_core` attribute, on files that this package wrote
    nodes: Nodes
    edges: list[Edge]  # in the direction of their arrows
    unknown: str | None  # an attribute that is neither read nor visual
    spacers: set[Edge] = field(default_factory=set)  # unseen and unlabelled, to steer the layout

    def line(self, *parts: object) -> int:
        """Graphviz keeps no lines, so this is the first that holds the most of these texts."""
        forms = [re.compile(rf"(?<!\w){re.escape(str(part))}(?!\w)") for part in parts]
        found = [sum(bool(form.search(line)) for form in forms) for line in self.text.split("\n")]
        return found.index(max(found)) + 1


def parse_dot(text: str) -> DotGraph:
    with open_graph(_mended(text)) as graph:
        if not graph.is_directed():
            raise AutomatonError("This graph is undirected. An automaton needs `digraph` and `->`.")
        on_nodes, on_edges = list(graph.node_attr.keys()), list(graph.edge_attr.keys())
        blank = dict.fromkeys(_ATTRIBUTES + FLAGS, "")
        nodes = {
            str(node): blank | {key: node.attr[key] or "" for key in on_nodes if key in blank}
            for node in graph.nodes_iter()
        }
        unknown = (
            key
            for keys, read, items in (
                (on_nodes, blank, graph.nodes_iter),
                (on_edges, ("label", "dir", "shape"), graph.edges_iter),
            )
            for key in keys
            if key not in read and not _VISUAL.fullmatch(key)
            if any(item.attr[key] for item in items())
        )
        parsed = DotGraph(
            text, graph.graph_attr.get("dfa_core") or "", nodes, [], next(unknown, None)
        )
        for edge in graph.edges_iter():
            tail, label, head = str(edge[0]), edge.attr["label"] or "", str(edge[1])
            direction = edge.attr["dir"] if "dir" in on_edges else ""
            if direction in ("both", "none") and tail != head:
                raise AutomatonError(
                    f"Line {parsed.line(tail, head, 'dir')}: the edge {brief(tail)} -> "
                    f"{brief(head)} has dir={direction}. Give each transition an arrow of its own."
                )
            turned = direction == "back"
            parsed.edges.append(Edge(head, label, tail) if turned else Edge(tail, label, head))
            if not label and "style" in on_edges and "invis" in (edge.attr["style"] or ""):
                parsed.spacers.add(parsed.edges[-1])
        return parsed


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
