"""JFLAP's XML files: finite automata, Moore machines and Mealy machines."""

import re
from itertools import pairwise
from xml.etree import ElementTree

from .._dfa import DFA
from .._errors import AutomatonError, brief
from .._moore import MooreMachine
from .listing import EMPTY_MOVES, Listing, typed_outputs


def read_jflap(text: str) -> DFA | MooreMachine:
    root = _parse(text)
    kind = root.findtext("type", "").strip().lower()
    if kind not in ("fa", "moore", "mealy"):
        raise AutomatonError(
            f"The JFLAP <type> is {brief(kind)}. Only fa, moore and mealy are finite automata."
        )
    listing, states = Listing(), list(root.iter("state"))
    for number, state in enumerate(states):
        if listing.state(state.get("id", "").strip()) != number:
            raise AutomatonError(f"Two states have the id {brief(state.get('id'))}. Renumber one.")
        if state.find("initial") is not None:
            listing.starts.append(number)
    if not listing.starts:
        raise AutomatonError("The automaton has no start state. Mark one as initial in JFLAP.")
    outputs = []
    for index, move in enumerate(root.iter("transition")):
        source, target = (move.findtext(tag, "").strip() for tag in ("from", "to"))
        for name in source, target:
            if name not in listing.numbers:
                raise AutomatonError(f"Transition {index + 1} names no known state: {brief(name)}.")
        for option, read in enumerate(_options(move.findtext("read", ""))):
            # A finite automaton reads `abc` as three symbols in a row.
            symbols = list(read) if read and kind == "fa" else [read]
            stops = [source, *((index, option, i) for i in range(1, len(symbols))), target]
            for symbol, (tail, head) in zip(symbols, pairwise(stops), strict=True):
                listing.add_edge(tail, symbol, head)
                outputs.append(move.findtext("transout", ""))
    if kind == "mealy":
        return listing.mealy(typed_outputs(outputs))
    if kind == "moore":
        return listing.moore(typed_outputs([state.findtext("output", "") for state in states]))
    return listing.acceptor(
        [i for i, state in enumerate(states) if state.find("final") is not None]
    )


def _parse(text: str) -> ElementTree.Element:
    if "<!ENTITY" in text:
        raise AutomatonError(
            "The file declares XML entities, which are never expanded. Remove them."
        )
    try:
        return ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise AutomatonError(f"This is not well-formed XML: {error}.") from None


def _options(read: str) -> list[str | None]:
    """The alternatives in a <read>: `a,b` and `[0-9]` list several; none is an empty move."""
    if span := re.fullmatch(r"\[([ -~])-([ -~])\]", read):
        if span[1] > span[2]:
            raise AutomatonError(f"The range {read} runs backwards. Swap its ends.")
        return list(map(chr, range(ord(span[1]), ord(span[2]) + 1)))
    parts = [part.strip() for part in read.split(",")]
    return [None if not p or p in EMPTY_MOVES else p for p in (parts if all(parts) else [read])]
