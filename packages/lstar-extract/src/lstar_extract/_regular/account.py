"""What there is to say about a result, whether on a page or in a terminal."""

from dfa_core import DFA, Label

from .._base.labels import quoted_label
from .._course.fidelity import Fidelity
from .._course.wording import counted
from .._probabilistic.records import ProbabilisticAccount
from .records import READABLE_STATES, Account, FrontierEntry

_STOPS = {
    "converged": "The method ran to its end.",
    "time": "The time ran out; this is the best automaton found by then.",
    "queries": "The queries ran out; this is the best automaton found by then.",
    "interrupted": "The run was interrupted; this is the best automaton found by then.",
    "failed": "The model failed; this is the best automaton found by then.",
}


def stop_sentence(result: Account | ProbabilisticAccount) -> str:
    """Why the extraction stopped."""
    return _STOPS[result.stop_reason]


def warnings_of(result: Account) -> list[str]:
    """What a reader must know before trusting the fidelity."""
    fidelity, longer, warnings = result.fidelity, result.fidelity_longer, []
    if not fidelity.count:  # the result's notes say why
        return []
    if fidelity.majority == 1:
        warnings.append(
            "The model gives every test word the same label, so a single state scores 100% and "
            "the fidelity says little. Give words on which the model's answers differ."
        )
    elif fidelity.low <= fidelity.majority:
        warnings.append(
            "The fidelity is not clearly above the majority rate, which a single state that "
            "always gives the model's commonest label would score."
        )
    if longer and longer.high < fidelity.low:
        warnings.append("On longer words the automaton is clearly less faithful.")
    return warnings


def other_readable(result: Account) -> FrontierEntry | None:
    """The best readable automaton, unless it is the chosen one."""
    readable = result.readable
    return readable if readable and readable.automaton != result.automaton else None


def rates_of(result: Account) -> dict[str, Fidelity]:
    """Every overall rate of the result, by a name that says what agrees with what."""
    rates = {
        "Automaton and model (fidelity)": result.fidelity,
        "Automaton and model, longer words": result.fidelity_longer,
    }
    if readable := other_readable(result):
        rates["Readable one and model"] = readable.fidelity
        rates["Readable one and model, longer words"] = readable.fidelity_longer
    if result.surrogate:
        rates["Surrogate and model, C(T,D)"] = result.surrogate.model_agreement
        rates["Automaton and surrogate, C(D,A)"] = result.surrogate.automaton_agreement
    if result.target:
        rates["Model and target, C(L,T)"] = result.target.model_accuracy
        rates["Automaton and target, C(L,A)"] = result.target.automaton_accuracy
    return {name: rate for name, rate in rates.items() if rate is not None}


def readable_sentence(result: Account) -> str | None:
    """What "the readable one" is, where there is one beside the chosen automaton."""
    if readable := other_readable(result):
        size = counted(readable.automaton.num_states, "state")
        return f"The readable one, the best under a cap of {READABLE_STATES} states, has {size}."
    return None


def parts_of(result: Account) -> dict[str, Fidelity]:
    """The automaton's agreement with the model on each part of the test words that has any."""
    parts = {
        "Kept: never asked": result.held_out.kept,
        "Dropped: asked, so not counted": result.held_out.dropped,
        "Fresh: drawn after learning": result.held_out.fresh,
    }
    return {name: part for name, part in parts.items() if part.count}


def sources_of(result: Account) -> dict[str, str]:
    """Where each kind of held-out word came from, and which were dropped."""
    held_out = result.held_out
    counts = sorted(held_out.dropped_by_label.items(), key=lambda pair: quoted_label(pair[0]))
    dropped = ", ".join(f"{n:,} labelled {label_text(result, label)}" for label, n in counts)
    sources = {
        "Test words": result.test_source,
        "Dropped words": dropped or "none",
        "Fresh words": held_out.fresh_source,
        "Longer words": held_out.longer_source or "none",
    }
    return {name: text for name, text in sources.items() if text}


def label_text(result: Account, label: Label) -> str:
    """A label of the automaton, or of the model as the automaton spells it."""
    if isinstance(result.automaton, DFA):
        return "accept" if label else "reject"
    return label if isinstance(label, str) else quoted_label(label)
