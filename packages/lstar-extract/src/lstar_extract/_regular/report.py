"""What there is to say about a result, on a page or in a terminal."""

from dataclasses import dataclass

from dfa_core import DFA, Label

from .._base.labels import quoted_label
from .._course.fidelity import Fidelity
from .._course.wording import counted, distance_text, percent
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


_ASKING = "asks the model about words of its own choice, in the manner of Angluin's L* (1987)"
_METHODS = {
    "auto": f"{_ASKING}. If that finds no exact automaton, it looks for the best one at each size",
    "direct": _ASKING,
    "passive": "fits small automata to the model's labels for the given words, and asks no others",
    "whitebox": "runs L* and checks its guesses against the model's own states, as in Weiss, "
    "Goldberg and Yahav (2018)",
    "surrogate": "trains a recurrent network, the surrogate, to imitate the model and learns the "
    "automaton from that, as in “Automata Extraction from Transformers” (Zhang, Wei and Sun, 2024)",
}
_EXAMPLE_SYMBOLS = 12


@dataclass(frozen=True)
class Example:
    """A test word, with the state after each symbol and the two labels that are compared."""

    steps: list[tuple[str, int]]
    model: Label
    automaton: Label


def method_sentence(result: Account) -> str:
    """What the method does, and where it comes from."""
    how = _METHODS.get(result.method)
    return f"The method {result.method} {how}." if how else f"The method was {result.method}."


def answer_of(result: Account) -> str:
    """How well the automaton stands for the model."""
    f, longer = result.fidelity, result.fidelity_longer
    found = f"An automaton of {counted(result.automaton.num_states, 'state')}"
    if not f.count:
        return f"{found} was extracted, but no held-out word was left to test it on."
    share = "all" if f.rate == 1 else f"{percent(f.rate)} of"
    words = f"{share} {counted(f.count, 'held-out word')}" if f.count > 1 else "its one test word"
    text = (
        f"{found} {'errs' if f.count == 1 and not f.rate else 'agrees with the model'} on {words}."
    )
    text += f" One constant answer would agree on {percent(f.majority)}."
    if longer and longer.count:
        text += f" On longer words the automaton agrees on {percent(longer.rate)}."
    return text


def probabilistic_answer_of(result: ProbabilisticAccount) -> str:
    """How close the automaton is to the model, beside the baseline of its size."""
    size = counted(result.automaton.num_states, "state")
    ours, ngram = (distance_text(f.tvd) for f in (result.fidelity, result.ngram))
    text = (
        f"An automaton of {size} is at a mean distance of {ours} from the model's probabilities, "
        "on a scale from 0 to 1. The best n-gram model of that size, which sees only the last few "
        f"symbols, is at {ngram}."
    )
    if (unseen := result.fidelity.unseen) and result.ngram.unseen:
        ours, ngram = (distance_text(f.tvd) for f in (unseen, result.ngram.unseen))
        text += f" On test prefixes that the extraction never used, they are at {ours} and {ngram}."
    return text


def example_of(result: Account) -> Example | None:
    """The first test word of the length nearest to a dozen symbols, whatever its outcome."""
    if not result.test_labels:
        return None
    word = min(result.test_labels, key=lambda word: abs(len(word) - _EXAMPLE_SYMBOLS))
    automaton, steps = result.automaton, []
    state, columns = automaton.start, {s: n for n, s in enumerate(automaton.alphabet)}
    for symbol in word:
        state = int(automaton.transitions[state, columns[symbol]])
        steps.append((symbol, state))
    return Example(steps, result.test_labels[word], automaton.outputs([word])[0])
