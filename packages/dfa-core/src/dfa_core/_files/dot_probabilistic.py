"""Probabilistic automata as DOT: edges `symbol:probability`, states `name|probability to end`."""

import re

import numpy as np

from .._errors import AutomatonError, brief
from .._probabilistic.automaton import ProbabilisticAutomaton
from .dot_graph import parse_dot, unescape
from .dot_stamped import _IN_EDGE, _escape
from .json_format import check_version

_MARKER = "__start0"
_STAMP = r'(?m)^\s*(?:graph\s*\[)?\s*dfa_core\s*=\s*"probabilistic '


def is_probabilistic_dot(text: str) -> bool:
    return re.search(_STAMP, text) is not None


def write_probabilistic_dot(automaton: ProbabilisticAutomaton) -> str:
    rows = automaton.probabilities.tolist()
    lines = ["digraph automaton {", 'dfa_core="probabilistic 1";', "rankdir=LR;"]
    lines += (
        f's{state} [label="s{state}|{row[-1]!r}", shape=record, style=rounded];'
        for state, row in enumerate(rows)
    )
    symbols = [_escape(symbol, _IN_EDGE) for symbol in automaton.alphabet]
    for state, targets in enumerate(automaton.transitions.tolist()):
        for symbol, target, chance in zip(symbols, targets, rows[state], strict=False):
            look = "" if chance else ", style=invis"
            lines.append(f's{state} -> s{target} [label="{symbol}:{chance!r}"{look}];')
    lines += [f'{_MARKER} [label="", shape=none];', f'{_MARKER} -> s{automaton.start} [label=""];']
    return "\n".join([*lines, "}\n"])


def read_probabilistic_dot(text: str) -> ProbabilisticAutomaton:
    """A transition that is not listed is impossible."""
    graph = parse_dot(text)
    version = graph.stamp.partition(" ")[2]
    check_version(int(version) if re.fullmatch("[0-9]{1,9}", version) else version)
    numbers = {name: number for number, name in enumerate(n for n in graph.nodes if n != _MARKER)}
    starts = {head for tail, _, head in graph.edges if tail == _MARKER}
    if len(starts) != 1 or any(head == _MARKER for _, _, head in graph.edges):
        raise AutomatonError(f"The graph needs one start state, marked `{_MARKER} -> STATE`.")
    steps: dict[tuple[str, str], tuple[str, float]] = {}
    for tail, label, head in graph.edges:
        if tail != _MARKER:
            symbol, chance = _parts(label, ":", f"An edge of {brief(tail)}", "symbol")
            if steps.setdefault((tail, symbol), (head, chance)) != (head, chance):
                raise AutomatonError(
                    f"State {brief(tail)} has two edges for {brief(symbol)}. Keep one."
                )
    columns = {symbol: i for i, symbol in enumerate(_in_written_order({s for _, s in steps}, text))}
    table = np.zeros((len(numbers), len(columns)), np.int64)
    rows = np.zeros((len(numbers), len(columns) + 1))
    for (tail, symbol), (head, chance) in steps.items():
        cell = numbers[tail], columns[symbol]
        table[cell], rows[cell] = numbers[head], chance
    for name, state in numbers.items():
        rows[state, -1] = _parts(graph.nodes[name]["label"], "|", f"State {brief(name)}", "name")[1]
    return ProbabilisticAutomaton(columns, table, rows, numbers[starts.pop()])


def _parts(label: str, separator: str, owner: str, first: str) -> tuple[str, float]:
    text, _, number = label.rpartition(separator)
    if not text or not re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", number):
        raise AutomatonError(
            f"{owner} has the label {brief(label)}, but it needs `{first}{separator}probability`."
        )
    return unescape(text), float(number)


def _in_written_order(symbols: set[str], text: str) -> list[str]:
    """Graphviz lists edges by target, so the alphabet's order comes from the text."""
    written = dict.fromkeys(map(unescape, re.findall(r'label\s*=\s*"([^"]*):[^":]*"', text)))
    return [symbol for symbol in written if symbol in symbols] + sorted(symbols - set(written))
