"""What other tools' edge labels mean. A label that could mean something else is refused."""

import re

from .._errors import AutomatonError, brief
from .dot_graph import Edges, unescape
from .listing import EMPTY_MOVES

_LINE = r"(?:\\[^nlr]|[^\\\n])+|\\[nlr]|\\"
_PLAIN_LINE = r"(?!-?\d*\.\d)[^\s,:;|/]+(?: ?/ ?[^\s/]+)?"
_FORMULA = r".*(?:</\w+>|\S (?:\|\|?|&&?) \S).*"


def one_line_each(edges: Edges) -> Edges:
    """An edge for each line of a label that lists its symbols one under another."""
    lines = {label: _lines(label) for label in {label for _, label, _ in edges}}
    return [(tail, line, head) for tail, label, head in edges for line in lines[label]]


def _lines(label: str) -> list[str]:
    parts = [part for part in re.findall(_LINE, label) if not re.fullmatch(r"\\[nlr]", part)]
    lines = [part.strip() for part in parts if part.strip()]
    if "".join(parts) == label or not lines or "<br" in label:
        return [label]
    if len(lines) > 1 and not all(re.fullmatch(_PLAIN_LINE, line) for line in lines):
        raise AutomatonError(
            f"The edge label {brief(label)} has several lines, and they are not one symbol each. "
            "Remove any counts or weights, and list the symbols as `a, b`."
        )
    return lines


def mealy_steps(edges: Edges) -> list[tuple[str, str, str, str]]:
    """(tail, input, output, head) from `input/output`, or from `a | b<br/>output` in HTML."""
    steps, plain, divider = [], [], _divider(edges)
    for tail, label, head in edges:
        if len(parts := re.split(r"<br\s*/>", label, maxsplit=1)) == 2:
            inputs = parts[0].removeprefix("<").split("|")
            output = parts[1].removesuffix(">") if label.startswith("<") else parts[1]
        else:
            symbol, slash, output = label.partition(divider)
            inputs = [symbol] if slash and symbol.strip() else []
            _refuse_formula(symbol)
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


def _divider(edges: Edges) -> str:
    """LearnLib writes `input / output` and AALpy `input/output`. Either side may hold a slash."""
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
        f"In edge labels such as {brief(edges[0][1])}, either slash may end the input. Write the "
        "other one as &#47;."
    )


def _refuse_formula(label: str) -> None:
    if re.fullmatch(_FORMULA, label):
        raise AutomatonError(
            f"The edge label {brief(label)} is a formula or has markup, and is not a symbol. List "
            "the symbols as plain text: `a, b`."
        )


def symbols_of(label: str) -> list[str | None]:
    """The symbols of a label such as `a, b`. Commas inside brackets belong to the symbol."""
    _refuse_formula(label)
    parts = re.findall(r"(?:\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|[^,])+", label)
    if ",".join(parts) != label or not all(part.strip() for part in parts):
        return [unescape(label)]
    symbols = [unescape(part.strip()) for part in parts]
    return [None if symbol in EMPTY_MOVES else symbol for symbol in symbols]
