"""What there is to say about a result, whether on a page or in a terminal."""

from collections.abc import Sequence

import numpy as np

from dfa_core import Automaton, can_draw

from ..._base.fidelity import Fidelity
from ..._base.records import Account, FrontierEntry

_READABLE_STATES = 30
_READABLE_EDGES = 64

_STOPS = {
    "converged": "The method ran to its end.",
    "time": "The time ran out; this is the best automaton found by then.",
    "queries": "The queries ran out; this is the best automaton found by then.",
    "interrupted": "The run was interrupted; this is the best automaton found by then.",
}


def stop_sentence(result: Account) -> str:
    """Why the extraction stopped."""
    return _STOPS[result.stop_reason]


def warnings_of(result: Account) -> list[str]:
    """What a reader must know before trusting the fidelity."""
    fidelity = result.fidelity
    if fidelity.majority == 1:
        return [
            "The model gives every test word the same label, so a single state scores 100% and "
            "the fidelity says little. Give words on which the model's answers differ."
        ]
    if fidelity.low <= fidelity.majority:
        return [
            "The fidelity is not clearly above the majority rate, which a single state that "
            "always gives the model's commonest label would score."
        ]
    return []


def rates_of(result: Account) -> dict[str, Fidelity]:
    """Every overall rate of the result, by a name that says what agrees with what."""
    rates = {"Automaton and model (fidelity)": result.fidelity}
    if result.surrogate:
        rates["Surrogate and model, C(T,D)"] = result.surrogate.model_agreement
        rates["Automaton and surrogate, C(D,A)"] = result.surrogate.automaton_agreement
    if result.target:
        rates["Model and target, C(L,T)"] = result.target.model_accuracy
        rates["Automaton and target, C(L,A)"] = result.target.automaton_accuracy
    return rates


def drawn_entry(result: Account) -> FrontierEntry | None:
    """The extracted automaton if a picture of it can be read, else the largest that can be."""
    best = FrontierEntry(result.automaton, result.fidelity)
    smaller = [e for e in result.frontier if e.automaton.num_states < best.automaton.num_states]
    return next((e for e in [best, *reversed(smaller)] if is_readable(e.automaton)), None)


def is_readable(automaton: Automaton) -> bool:
    """Whether a person can follow a picture of it."""
    if automaton.num_states > _READABLE_STATES:
        return False
    edges = sum(len(np.unique(row)) for row in automaton.transitions)
    return edges <= _READABLE_EDGES and can_draw(automaton)


def percent(rate: float) -> str:
    """A rate to two decimals, which never rounds a miss up to 100%."""
    return "100%" if rate == 1 else f"{min(rate, 0.9999):.2%}"


def spell(word: Sequence[str], alphabet: Sequence[str]) -> str:
    """A word as unambiguous text. A symbol that could be misread is quoted."""
    if not word:
        return "ε (the empty word)"
    joint = "" if all(len(s) == 1 and _plain(s) for s in alphabet) else " "
    return joint.join(symbol if _plain(symbol) else repr(symbol) for symbol in word)


def _plain(symbol: str) -> bool:
    return symbol.isprintable() and " " not in symbol and symbol[0] not in "'\""
