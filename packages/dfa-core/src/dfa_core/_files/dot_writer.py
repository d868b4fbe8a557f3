"""Write DOT in AALpy's dialect: one statement a line, one edge for each symbol."""

import re

from .._dfa import DFA
from .._moore import MooreMachine
from .._transition_system import TransitionSystem
from .json_format import VERSION, Stored, type_name

# What DOT or AALpy's line reader would misread becomes a character reference, which Graphviz draws
# as the character.
_AWKWARD = r'["\\\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ud800-\udfff]|&(?=#?\w+;)|_(?=_start0)'
_IN_EDGE = _AWKWARD + r"|^\{(?=.*\}$)"
_IN_RECORD = _AWKWARD + r"|[|{}<>]|^\s|\s$"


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


def _node(automaton: Stored, state: int) -> str:
    if isinstance(automaton, MooreMachine):
        label = automaton.labels[state]
        kind = (
            "str"
            if isinstance(label, str)
            else "none"
            if label is None
            else "bool"
            if isinstance(label, bool)
            else "int"
        )
        text = _escape(str(label), _IN_RECORD)
        return f'label="s{state}|{text}", shape=record, style=rounded, output_type={kind}'
    accepting = isinstance(automaton, DFA) and automaton.labels[state]
    return f'label="s{state}", shape={"doublecircle" if accepting else "circle"}'


def _escape(text: str, awkward: str) -> str:
    return re.sub(awkward, lambda match: f"&#{ord(match[0])};", text)
