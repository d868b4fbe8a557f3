"""AT&T text acceptors, as OpenFst, Pynini, foma and HFST write them."""

import math
import re

from .._dfa import DFA
from .._errors import AutomatonError, brief
from .listing import EMPTY_MOVES, Listing
from .text import numbered_lines

_SPECIAL = dict.fromkeys([*EMPTY_MOVES, "@0@", "@_EPSILON_SYMBOL_@"]) | {
    "@_SPACE_@": " ",
    "@_TAB_@": "\t",
}
_OPERATOR = r"@_\w+_@|@[PNDRCUE]\..+@|<(?:rho|sigma|phi)>"


def read_att(text: str) -> DFA:
    """Lines are `source target symbol [symbol] [weight]` or `final [weight]`; the first starts."""
    listing, accepting = Listing(starts=[0]), []
    for number, line in numbered_lines(text):
        fields = _fields(line)
        names = fields[: 1 if len(fields) < 3 else 2]
        if len(fields) > 5 or not all(name.isascii() and name.isdigit() for name in names):
            raise AutomatonError(
                f"Line {number}, {brief(line)}, is neither `source target symbol` nor a final "
                "state. States are numbers, and a file holds one automaton."
            )
        source, *target = (name.lstrip("0") for name in names)
        state = listing.state(source)
        rest = fields[len(names) + len(target) :]
        if target and rest[:1] == fields[2:3]:
            rest = rest[1:]
        elif target and rest and (len(rest) > 1 or (fields[2] + rest[0]).isdigit()):
            raise _not_an_acceptor(number, line)
        try:
            weight = float(rest[0]) if rest else 0.0
        except ValueError:
            raise _not_an_acceptor(number, line) from None
        if weight == math.inf:  # the zero of OpenFst's semirings: no path
            continue
        if target and fields[2] not in _SPECIAL and re.fullmatch(_OPERATOR, fields[2]):
            raise AutomatonError(
                f"Line {number} has {brief(fields[2])}, which is a wildcard or a flag and not a "
                "symbol. Expand wildcards over the alphabet, and eliminate flags, before exporting."
            )
        if target:
            listing.add_edge(source, _SPECIAL.get(fields[2], fields[2]), target[0])
        else:
            accepting.append(state)
    return listing.acceptor(accepting)


def _fields(line: str) -> list[str]:
    fields = line.strip("\t").split("\t")
    if len(fields) >= 3 and fields[2] == " ":  # a space as the symbol
        return [field.strip() or " " for field in fields]
    return (
        [field.strip() for field in fields if field.strip()] if len(fields) >= 3 else line.split()
    )


def _not_an_acceptor(number: int, line: str) -> AutomatonError:
    return AutomatonError(
        f"Line {number}, {brief(line)}, has an output that differs from its input, or a weight "
        "that is no number. Only acceptors can be read: project a transducer first."
    )
