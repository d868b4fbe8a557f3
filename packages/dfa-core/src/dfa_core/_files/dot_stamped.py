"""The DOT that this package writes: AALpy's dialect, with a stamp so that it reads back exactly."""

import json
import re

from .._dfa import DFA
from .._errors import AutomatonError, brief
from .._labels import label_from_json, label_text, label_to_json
from .._limits import DOT_LABEL_BYTES
from .._moore import MooreMachine
from .._transition_system import TransitionSystem
from .._types import Label
from .dot_graph import Edge, Nodes, unescape
from .json_format import VERSION, Stored, check_version, parse_json, type_name
from .listing import Listing

# What DOT or AALpy's line reader would misread becomes a character reference, which Graphviz draws
# as the character.
_AWKWARD = r'["\\\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ud800-\udfff]|&(?=#?\w+;)|_(?=_start0)'
_IN_EDGE = _AWKWARD + r"|^\{(?=.*\}$)"
_IN_MEALY = _AWKWARD + r"|[/|<>&]|^\s|\s$"
_IN_RECORD = _AWKWARD + r"|[|{}<>]|^\s|\s$"
_MEALY_END = '__start0 [label="", shape=none];\n__start0 -> s0 [label=""];\n}\n'
_OUTPUT_TYPES: dict[str, type | tuple[type, ...]] = {
    "str": str,
    "none": type(None),
    "bool": bool,
    "int": int,
    "json": (tuple, frozenset),
}


def write_dot(automaton: Stored) -> str:
    lines = ["digraph automaton {", f'dfa_core="{type_name(automaton)} {VERSION}";', "rankdir=LR;"]
    lines += (f"s{state} [{_node(automaton, state)}];" for state in range(automaton.num_states))
    symbols = [_escape(symbol, _IN_EDGE) for symbol in automaton.alphabet]
    for state, row in enumerate(automaton.transitions.tolist()):
        for symbol, target in zip(symbols, row, strict=True):
            lines.append(f's{state} -> s{target} [label="{symbol}"];')
    lines.append('__start0 [label="", shape=none];')
    if isinstance(automaton, TransitionSystem):
        lines.append("__start0 -> s0 [style=invis];")  # AALpy insists on a start state
    else:
        lines.append(f'__start0 -> s{automaton.start} [label=""];')
    return "\n".join([*lines, "}\n"])


def write_mealy_dot(machine: DFA | MooreMachine) -> str:
    """The smallest Mealy machine whose output at each step is the label of the word so far."""
    rows = [tuple(machine.labels[q] for q in row) for row in machine.transitions.tolist()]
    mealy = MooreMachine(machine.alphabet, machine.transitions, rows, machine.start).minimize()
    lines = ["digraph automaton {", *(f's{q} [label="s{q}"];' for q in range(mealy.num_states))]
    for state, (row, outputs) in enumerate(
        zip(mealy.transitions.tolist(), mealy.labels, strict=True)
    ):
        assert isinstance(outputs, tuple)
        for symbol, target, output in zip(mealy.alphabet, row, outputs, strict=True):
            label = "/".join(_escape(text, _IN_MEALY) for text in (symbol, label_text(output)))
            lines.append(f's{state} -> s{target} [label="{label}"];')
    return "\n".join([*lines, _MEALY_END])


def is_own_mealy(text: str) -> bool:
    """Whether `write_mealy_dot` wrote the text, which has no stamp."""
    states, edges = (
        r'(?:s\d+ \[label="s\d+"\];\n)++',
        r'(?:s\d+ -> s\d+ \[label="[^"/]+/[^"/]*"\];\n)*+',
    )
    return bool(
        re.fullmatch(rf"digraph automaton \{{\n{states}{edges}{re.escape(_MEALY_END)}", text)
    )


def _node(automaton: Stored, state: int) -> str:
    if isinstance(automaton, MooreMachine):
        label = automaton.labels[state]
        kind = next(name for name, types in _OUTPUT_TYPES.items() if isinstance(label, types))
        plain = (
            json.dumps(label_to_json(label), ensure_ascii=False) if kind == "json" else str(label)
        )
        text = _escape(plain, _IN_RECORD)
        return f'label="s{state}|{text}", shape=record, style=rounded, output_type={kind}'
    accepting = isinstance(automaton, DFA) and automaton.labels[state]
    return f'label="s{state}", shape={"doublecircle" if accepting else "circle"}'


def _escape(text: str, awkward: str) -> str:
    escaped = re.sub(awkward, lambda match: f"&#{ord(match[0])};", text)
    DOT_LABEL_BYTES.check(len(escaped.encode()), brief(text))
    return escaped


def read_stamped(
    stamp: str, listing: Listing, states: Nodes, edges: list[Edge], accepting: list[int]
) -> Stored:
    kind, _, version = stamp.partition(" ")
    check_version(int(version) if re.fullmatch("[0-9]{1,9}", version) else version)
    symbols = {label: unescape(label) for label in {label for _, label, _ in edges}}
    for tail, label, head in edges:
        listing.add_edge(tail, symbols[label], head)
    if kind == "moore":
        return listing.moore([_own_output(name, node) for name, node in states.items()])
    if kind == "transition-system":
        machine = listing.moore([None] * len(states))
        return TransitionSystem(machine.alphabet, machine.transitions)
    if kind != "dfa":
        raise AutomatonError(f"The attribute dfa_core names no known type: {brief(kind)}.")
    return listing.acceptor(accepting)


def in_written_order(automaton: Stored, text: str) -> Stored:
    """Graphviz lists edges by target, so the alphabet's order comes from state 0's lines."""
    labels = re.findall(r'(?m)^s0 -> s[0-9]+ \[label="([^"]*)"', text)
    order = list(map(unescape, labels))
    if sorted(order) != list(automaton.alphabet):
        return automaton
    if isinstance(automaton, TransitionSystem):
        columns = list(map(automaton.alphabet.index, order))
        return TransitionSystem(order, automaton.transitions[:, columns])
    return automaton.with_alphabet(order)


def _own_output(name: str, node: dict[str, str]) -> Label:
    _, bar, text = node["label"].partition("|")
    kind = node["output_type"] or "str"
    constants = {("none", "None"): None, ("bool", "True"): True, ("bool", "False"): False}
    if bar and kind == "str":
        return unescape(text)
    if bar and kind == "json":
        return label_from_json(parse_json(unescape(text)), f"The output of {brief(name)}")
    if kind == "int" and re.fullmatch("-?[0-9]{1,4000}", text):
        return int(text)
    if (kind, text) in constants:
        return constants[kind, text]
    raise AutomatonError(
        f"State {brief(name)} has the label {brief(node['label'])}, but it needs `name|output` "
        f"with an output of its output_type, {kind}."
    )
