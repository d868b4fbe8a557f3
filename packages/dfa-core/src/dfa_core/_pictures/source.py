"""The DOT text of a picture. Every label is quoted and escaped, so users' text stays text."""

from .figure import Figure, Node

# `dot` draws best but takes minutes on dense graphs and cannot be interrupted; `neato` is quick.
_DOT_EDGES = 120
_FONT = 'fontsize=12, fontname="Helvetica,Arial,sans-serif"'
_STYLES = {
    "plain": "",
    "taken": ', color="#0b62c4", fontcolor="#0b62c4", penwidth=2.4',
    "marked": ', color="#c62828", fontcolor="#c62828", penwidth=2, style=dashed',
}


def picture_source(figure: Figure) -> tuple[str, str]:
    """The DOT text, and the layout program to run on it. An edge's `arrow` is its place."""
    layered = sum(arrow.tail != arrow.head for arrow in figure.arrows) <= _DOT_EDGES
    length = 1.5 + len(figure.arrows) ** 0.5 / 6
    flow = "TB; ranksep=0.3" if figure.downwards else "LR"
    lines = [
        "digraph {",
        f"rankdir={flow}; pad=0.1"
        if layered
        else "overlap=scale; outputorder=edgesfirst; maxiter=200",
        f'node [shape=circle, style=filled, fillcolor=white, color="#333333", {_FONT}]',
        f'edge [color="#666666", arrowsize=0.7, len={length:.2f}, {_FONT}]',
    ]
    if figure.legend:
        legend = _label([" ", *figure.legend])  # Graphviz leaves no gap above it
        lines.append(f'graph [label={legend}, fontcolor="#555555", {_FONT}]')
    for start in figure.starts:
        lines.append(f'start{start} [shape=none, style="", label="", width=0, height=0]')
        lines.append(f"start{start} -> {start} [len=0.8]")
    lines += map(_node, figure.nodes)
    looped = {a.tail for a in figure.arrows if a.tail == a.head and a.style == "plain"}
    for index, arrow in enumerate(figure.arrows):
        look = f"arrow={index}, label={_label(arrow.lines)}{_STYLES[arrow.style]}"
        # A second loop would run through the first one's label, so it hangs below the state.
        if arrow.style != "plain" and arrow.tail == arrow.head and arrow.tail in looped:
            look += ", tailport=s, headport=s"
        lines.append(f"{arrow.tail} -> {arrow.head} [{look}]")
    return "\n".join([*lines, "}"]), "dot" if layered else "neato"


def _node(node: Node) -> str:
    look = f"label={_label(node.lines)}"
    if node.boxed:
        look += ', shape=box, style="filled,rounded"' + (", peripheries=2" * node.accepting)
    elif node.accepting:
        look += ", shape=doublecircle, width=0.42"
    if node.fill:
        look += f', fillcolor="{node.fill}"'
    return f"{node.state} [{look}]"


def _label(lines: list[str]) -> str:
    escaped = (s.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for s in lines)
    return '"' + "\\n".join(escaped) + '"'
