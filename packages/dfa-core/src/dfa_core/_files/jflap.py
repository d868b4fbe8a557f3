"""JFLAP's XML files: finite automata, Moore machines and Mealy machines."""

import re
from collections.abc import Hashable
from itertools import pairwise
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from .._dfa import DFA
from .._errors import AutomatonError, brief
from .._moore import MooreMachine
from .listing import Kind, Listing, typed_outputs
from .notation import EMPTY_MOVES, other_notation, refusal

# What each element may hold. As in JFLAP, <type> says whether finals or outputs count.
_CHILDREN = {
    "structure": {"type", "automaton", "state", "transition", "note"},
    "automaton": {"state", "transition", "note"},
    "state": {"x", "y", "label", "initial", "final", "output"},
    "transition": {"from", "to", "read", "transout", "controlx", "controly"},
    "note": {"text", "x", "y"},
}
_REPEATED = {"state", "transition", "note"}


def read_jflap(text: str, kind: Kind | None) -> DFA | MooreMachine:
    root, lines = _parse(text)
    stated = root.findtext("type", "").strip().lower()
    if stated not in ("fa", "moore", "mealy"):
        raise AutomatonError(
            f"The JFLAP <type> is {brief(stated)}. Only fa, moore and mealy are finite automata."
        )
    _refuse_unknown_elements(root, lines)
    states, moves = list(root.iter("state")), list(root.iter("transition"))
    places: dict[Hashable, int] = {state.get("id", "").strip(): lines[state] for state in states}
    listing = Listing(lambda name: places.get(name, 1), kind is not None)
    for number, state in enumerate(states):
        if listing.state(state.get("id", "").strip()) != number:
            raise AutomatonError(f"Two states have the id {brief(state.get('id'))}. Renumber one.")
        if state.find("initial") is not None:
            listing.starts.append(number)
    if not listing.starts:
        raise AutomatonError("The automaton has no start state. Mark one as initial in JFLAP.")
    options = [_options(move.findtext("read", "")) for move in moves]
    # A finite automaton reads `abc` as three symbols in a row.
    symbols = set() if stated == "fa" else {read for reads in options for read in reads if read}
    outputs = []
    for index, (move, reads) in enumerate(zip(moves, options, strict=True)):
        source, target = (move.findtext(tag, "").strip() for tag in ("from", "to"))
        for name in source, target:
            if name not in places:
                raise AutomatonError(f"Transition {index + 1} names no known state: {brief(name)}.")
        for option, read in enumerate(reads):
            if read and not kind and (seems := other_notation(read, symbols)):
                raise refusal(
                    lines[move],
                    f"{brief(read)} seems to be {seems}",
                    "Give each symbol a transition of its own.",
                    stated.replace("fa", "dfa"),
                )
            path = list(read) if read and stated == "fa" else [read]
            stops = [source, *((index, option, i) for i in range(1, len(path))), target]
            for symbol, (tail, head) in zip(path, pairwise(stops), strict=True):
                listing.add_edge(tail, symbol, head)
                outputs.append(move.findtext("transout", ""))
    if stated == "mealy":
        return listing.mealy(typed_outputs(outputs))
    if stated == "moore":
        return listing.moore(typed_outputs([state.findtext("output", "") for state in states]))
    return listing.acceptor(
        [i for i, state in enumerate(states) if state.find("final") is not None]
    )


def _parse(text: str) -> tuple[Element, dict[Element, int]]:
    """The root, and each element's line."""
    if "<!ENTITY" in text:
        raise AutomatonError(
            "The file declares XML entities, which are never expanded. Remove them."
        )
    builder, parser, lines = TreeBuilder(), expat.ParserCreate(), {}
    skipped = text.count("\n", 0, len(text) - len(text.lstrip()))

    def start(tag: str, attributes: dict[str, str]) -> None:
        lines[builder.start(tag, attributes)] = skipped + parser.CurrentLineNumber

    parser.StartElementHandler, parser.EndElementHandler = start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise AutomatonError(f"This is not well-formed XML: {error}.") from None
    return builder.close(), lines


def _refuse_unknown_elements(root: Element, lines: dict[Element, int]) -> None:
    for parent in root.iter():
        seen: set[str] = set()
        for child in parent:
            flag = child.tag in ("initial", "final") and (child.text or "").strip().lower()
            known = child.tag in _CHILDREN.get(parent.tag, ()) and flag in (False, "", "true")
            if not known or child.tag in seen - _REPEATED:
                raise AutomatonError(
                    f"Line {lines[child]}: this <{child.tag}> has no meaning in a finite "
                    "automaton, so the file seems to hold a machine with a stack, tapes or "
                    "building blocks. Remove the element, or save the file again in JFLAP."
                )
            seen.add(child.tag)


def _options(read: str) -> list[str | None]:
    """The alternatives in a <read>: `a,b` and `[0-9]` list several; none is an empty move."""
    if span := re.fullmatch(r"\[([ -~])-([ -~])\]", read):
        if span[1] > span[2]:
            raise AutomatonError(f"The range {read} runs backwards. Swap its ends.")
        return list(map(chr, range(ord(span[1]), ord(span[2]) + 1)))
    parts = [part.strip() for part in read.split(",")]
    return [None if not p or p in EMPTY_MOVES else p for p in (parts if all(parts) else [read])]
