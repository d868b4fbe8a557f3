"""AT&T text acceptors, as OpenFst, Pynini, foma and HFST write them."""

import re
from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from .._dfa import DFA
from .._errors import AutomatonError, brief
from .listing import Kind, Listing
from .notation import EMPTY_BY_NAME, EMPTY_MOVES, other_notation, refusal
from .text import numbered_lines

_SPECIAL = dict.fromkeys([*EMPTY_MOVES, "", "@0@", "@_EPSILON_SYMBOL_@"])
_OPERATOR = r".*@_\w+_@.*|@[PNDRCUE]\..+@|<(?:rho|sigma|phi)>"
_WEIGHT = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NO_PATH = r"(?i)\+?inf(?:inity)?"  # the zero of OpenFst's semirings


class _Line(NamedTuple):
    number: int
    source: str
    target: str | None  # None for a final state
    symbol: str
    rest: list[str]  # the output, the weight, both or neither


def read_att(text: str, kind: Kind | None) -> DFA:
    """Lines are `source target symbol [symbol] [weight]` or `final [weight]`; the first starts."""
    written = numbered_lines(text)
    # Where final states are padded with tabs, an empty last field is no empty move.
    padded = any(re.fullmatch(r"\d+\t+", line) for _, line in written)
    lines = [_parse(number, line.rstrip("\t") if padded else line) for number, line in written]
    arcs = [line for line in lines if line.target is not None]
    paired = any(len(a.rest) > 1 or (a.rest == [a.symbol] and not a.symbol.isdigit()) for a in arcs)
    places: dict[Hashable, int] = {line.source: line.number for line in reversed(lines)}
    listing = Listing(places.__getitem__, kind is not None, marks_start=False, starts=[0])
    accepting = []
    for line in lines:
        state = listing.state(line.source)
        if not _has_path(line, paired):
            continue
        if line.target is None:
            accepting.append(state)
        else:
            listing.add_edge(line.source, _symbol(line), line.target)
    if kind is None:
        _refuse_other_readings(arcs)
    return listing.acceptor(accepting)


def _parse(number: int, line: str) -> _Line:
    fields = [field.strip() or field[:1] for field in line.lstrip("\t").split("\t")]
    if len(fields) < 3 or not fields[1].strip():  # spaces part the fields, or tabs align them
        fields = line.split()
    while len(fields) > 4 and not fields[-1]:
        fields.pop()
    names = fields[: 1 if len(fields) < 3 else 2]
    if len(fields) > 5 or not all(name.isascii() and name.isdigit() for name in names):
        raise AutomatonError(
            f"Line {number}, {brief(line)}, is neither `source target symbol` nor a final state. "
            "It may belong to a symbol table, or part two automata. Keep one automaton in a file, "
            "with numbers for its states."
        )
    source, *target = (name.lstrip("0") or "0" for name in names)
    if not target:
        return _Line(number, source, None, "", fields[1:])
    return _Line(number, source, target[0], fields[2], fields[3:])


def _has_path(line: _Line, paired: bool) -> bool:
    """`paired` says that the file gives each symbol twice, as input and as output."""
    rest, symbol = line.rest, line.symbol
    if line.target is not None and rest:
        if _SPECIAL.get(rest[0], rest[0]) == _SPECIAL.get(symbol, symbol):
            rest = rest[1:]
        elif paired or len(rest) > 1:
            rest = ["an output"]
    weight = "".join(rest) or "0"
    if not re.fullmatch(f"{_NO_PATH}|{_WEIGHT}", weight):
        raise AutomatonError(
            f"Line {line.number} has an output that differs from its input, or a weight that is no "
            "number, so this seems to be a transducer. Only acceptors can be read: project it."
        )
    return not re.fullmatch(_NO_PATH, weight)


def _symbol(line: _Line) -> str | None:
    symbol = line.symbol.replace("@_SPACE_@", " ").replace("@_TAB_@", "\t")
    if symbol not in _SPECIAL and re.fullmatch(_OPERATOR, symbol):
        raise AutomatonError(
            f"Line {line.number} has {brief(symbol)}, which is a wildcard or a flag and not a "
            "symbol. Expand wildcards over the alphabet, and eliminate flags, before exporting."
        )
    return _SPECIAL.get(symbol, symbol)


def _refuse_other_readings(arcs: list[_Line]) -> None:
    """The format does not say what its columns hold, and these files have a second reading."""
    first = {arc.symbol: arc.number for arc in reversed(arcs)}
    numeric = all(re.fullmatch("-?[0-9]{1,18}", symbol) for symbol in first)
    if all(len(arc.rest) == 1 and arc.rest[0].isdigit() for arc in arcs):
        differing = [arc for arc in arcs if arc.rest != [arc.symbol]]
        if differing and (numeric or any(arc.rest != ["0"] for arc in arcs)):
            raise refusal(
                differing[0].number,
                "the fourth column may hold a transducer's outputs, or else weights",
                "Project a transducer first.",
            )
    if (
        numeric
        and "-1" in first
        and {a.target for a in arcs if a.symbol == "-1"}.isdisjoint(arc.source for arc in arcs)
    ):
        raise refusal(first["-1"], "-1 seems to be k2's end of a word", "Export it for OpenFst.")
    if numeric and "0" in first:
        codes = max(map(int, first)) >= max(32, 2 * len(first))
        # A construction's empty moves come in pairs, or alone in their state.
        zeros = Counter(arc.source for arc in arcs if arc.symbol == "0")
        alone = zeros.keys() - {arc.source for arc in arcs if arc.symbol != "0"}
        if codes or (len(first) > 2 and (alone or max(zeros.values()) > 1)):
            raise refusal(
                first["0"],
                "the symbols seem to be OpenFst's numbers for them, where 0 is the empty move",
                "Print the file with its symbol table.",
            )
    seems = {symbol: other_notation(symbol, ()) for symbol in first if symbol not in _SPECIAL}
    all_odd = all(seems.values())
    for symbol in seems:  # a symbol table may hold anything, but hardly nothing else
        if all_odd or re.fullmatch(EMPTY_BY_NAME, symbol):
            finding = f"{brief(symbol)} seems to be {seems[symbol]}"
            raise refusal(first[symbol], finding, "Give each line one plain symbol.")
