"""A picture as one `tikzpicture`, in Graphviz's layout. It needs no TikZ library."""

from .figure import Figure, Node
from .latex_text import PREAMBLE, latex_text
from .layout import Box, Curve, Layout

_SCALE = 0.75  # from Graphviz's 12-point text to 9 points
_LARGEST = 8_000  # points; TeX's arithmetic ends at 16,383
_RING = 4  # points between the two outlines of an accepting state


def tikz_source(figure: Figure, layout: Layout) -> str:
    reach = max(layout.frame.width, layout.frame.height, 1)
    scale = min(_SCALE, _LARGEST / reach)
    lines = [
        r"% Needs \usepackage{tikz}. To fit the text: \resizebox{\linewidth}{!}{\input{FILE}}",
        rf"\begin{{tikzpicture}}[x={scale:.4f}pt, y={scale:.4f}pt, >=stealth,",
        r"  every node/.style={align=center, inner sep=0pt,",
        rf"    font=\fontsize{{{12 * scale:.1f}}}{{{14 * scale:.1f}}}\selectfont}},",
        "  outline/.style={draw=black!80, fill=white},",
        f"  box/.style={{rounded corners={8 * scale:.1f}pt}},",
        "  plain/.style={draw=black!60},",
        "  taken/.style={draw=blue!75!black, text=blue!75!black, very thick},",
        "  marked/.style={draw=red!80!black, text=red!80!black, thick, dashed}]",
        PREAMBLE,
    ]
    lines += (rf"\draw[plain, ->] {_path(curve)};" for curve in layout.entries)
    for index, arrow in enumerate(figure.arrows):
        curve = layout.curves[index]
        label = f"{_at(layout.labels[index])} node {_text(arrow.lines)}"
        # Apart, because TikZ puts the arrowhead on a path's last piece, even if that is a move.
        lines.append(rf"\draw[{arrow.style}, ->] {_path(curve)};")
        lines.append(rf"\path[{arrow.style}, draw=none] {label};")
    for node in figure.nodes:
        lines += _state(node, layout.boxes[node.state])
    if layout.legend is not None:
        lines.append(rf"\node[text=black!70] at {_at(layout.legend)} {_text(figure.legend)};")
    return "\n".join([*lines, "\\end{tikzpicture}%\n"])


def _state(node: Node, box: Box) -> list[str]:
    fill = ""
    if node.fill:
        red, green, blue = bytes.fromhex(node.fill[1:])
        fill = f", fill={{rgb,255:red,{red}; green,{green}; blue,{blue}}}"
    rings = [(0, ""), (_RING, fill)] if node.accepting else [(0, fill)]
    lines = []
    for inset, look in rings:
        half = complex(box.width / 2 - inset, box.height / 2 - inset)
        if node.boxed:
            shape = f"{_at(box.centre - half)} rectangle {_at(box.centre + half)}"
            lines.append(rf"\path[outline, box{look}] {shape};")
        else:
            lines.append(rf"\path[outline{look}] {_at(box.centre)} circle[radius={half.real:.1f}];")
    return [*lines, rf"\node (q{node.state}) at {_at(box.centre)} {_text(node.lines)};"]


def _path(curve: Curve) -> str:
    start, *rest = map(_at, curve.controls)
    pieces = zip(rest[0::3], rest[1::3], rest[2::3], strict=True)
    bends = "".join(f" .. controls {one} and {two} .. {end}" for one, two, end in pieces)
    return f"{start}{bends} -- {_at(curve.tip)}"


def _at(point: complex) -> str:
    return f"({point.real:.1f},{point.imag:.1f})"


def _text(lines: list[str]) -> str:
    # In braces, or `\\` would take a line's opening [ or * for its own.
    return "{" + r"\\".join(f"{{{latex_text(line)}}}" for line in lines) + "}"
