"""What there is to say about a result, on a page or in a terminal."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from dfa_core import (
    DFA,
    AutomatonError,
    CounterAutomaton,
    GraphvizUnavailable,
    Label,
    MemoryAutomaton,
    label_text,
    to_svg,
)

from .._course.chart import chart_of
from .._course.fidelity import Fidelity
from .._course.page import Rates, Summary, Table, opening, page_of, summary_of
from .._course.result import READABLE_STATES
from .._course.wording import NOT_MEASURED, counted, percent, rate_text, spell
from .explanation import annotations, drawn_entry, is_legible, state_uses
from .result import LOPSIDED, Extracted, FrontierEntry, Result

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
_DEFINITIONS = {
    "guarded": "Fidelity counts every test word, asked or not, because a learner asks where the "
    "model is hard. If the automaton does clearly worse on the unasked words, they count instead.",
    "unasked": "This result counts only the words that learning never asked. Those tend to be the "
    "easy ones, so its fidelities may be too high. Extract again to count every test word.",
}
_EXAMPLE_SYMBOLS = 12
_REGEX_STATES = 8
_REGEX_CHARACTERS = 160
_LABELS_LISTED = 6


@summary_of.register
def _summary(result: Result, rates: Rates) -> Summary:
    said = _answer(result), _contradictions(result), _readable_sentence(result), _memory(result)
    tables = {"Agreement on held-out words": _rates(result) | {**rates}}
    tables["Test words"] = _parts(result)
    sources = [f"{name}: {text}." for name, text in _sources(result).items()]
    return Summary(
        [*opening(result, _kind(result.automaton)), *filter(None, said)],
        [rate_table(heading, rows) for heading, rows in tables.items() if rows],
        [*sources, *_target_lines(result), *result.notes],
        _warnings(result),
    )


@page_of.register
def _page(result: Result, rates: Rates) -> dict[str, object]:
    entries = {entry.automaton.num_states: entry for entry in result.frontier}
    how = _METHODS.get(result.method, "was used")
    classes = [(_label(result, y), f) for y, f in result.fidelity_by_class.items()]
    longer = result.fidelity_longer_by_class.items()
    return {
        "template": "_regular/report.html",
        "title": "Extracted automaton",
        "alphabet": result.automaton.alphabet,
        "answer": _answer(result),
        "by_label": _by_label(result),
        "contradictions": _contradictions(result),
        "method": f"The method {result.method} {how}.",
        "definition": _DEFINITIONS[result.definition],
        "example": _example(result),
        "rates": _rates(result) | {**rates},
        "parts": _parts(result),
        "classes": classes + [(f"{_label(result, y)}, longer words", f) for y, f in longer],
        "sources": _sources(result),
        "warnings": _warnings(result),
        "readable": _other_readable(result),
        "readable_sentence": _readable_sentence(result),
        "is_dfa": _accepts(result),
        "kind": _kind(result.automaton),
        "has_memory": isinstance(result.automaton, MemoryAutomaton),
        "memory": _memory(result),
        "depths": result.memory and chart_of(result.memory.by_depth, {}),
        "label": partial(_label, result),
        "frontier": chart_of(
            {size: entry.fidelity for size, entry in entries.items()},
            {size: e.fidelity_longer for size, e in entries.items() if e.fidelity_longer},
        ),
        "lengths": chart_of(result.fidelity_by_length, {}),
        **_pictures(result),
    }


def _kind(automaton: Extracted) -> str:
    if isinstance(automaton, CounterAutomaton):
        return f"automaton with {counted(automaton.num_counters, 'counter')}"
    if isinstance(automaton, MemoryAutomaton):
        return "automaton with a stack"
    return "DFA" if isinstance(automaton, DFA) else "Moore machine"


def _accepts(result: Result) -> bool:
    return isinstance(result.frontier[0].automaton, DFA)


def _memory(result: Result) -> str | None:
    """How the best machine with memory fared, and how deep the model follows it."""
    if (memory := result.memory) is None:
        return None
    if memory.automaton == result.automaton:
        size = counted(memory.finite.automaton.num_states, "state")
        text = f"It clearly beats the best finite automaton, which has {size}."
    else:
        size = counted(memory.automaton.num_states, "state")
        text = f"The best {_kind(memory.automaton)} has {size}, and was not chosen."

    def rate(f: Fidelity) -> str:
        return f"{rate_text(f)} of {counted(f.count, 'word')}"

    if memory.within:
        text += f" The model follows it up to depth {memory.holds_to}, on {rate(memory.within)}."
        if memory.beyond:
            return f"{text} Deeper down they agree on {rate(memory.beyond)}."
        return f"{text} No deeper word was tried."
    if memory.beyond:
        return f"{text} On words that need its memory, the two agree on only {rate(memory.beyond)}."
    return f"{text} No deep words were tried."


def _answer(result: Result) -> str:
    """How well the automaton stands for the model."""
    f, longer = result.fidelity, result.fidelity_longer
    own = isinstance(result.automaton, MemoryAutomaton)
    size = counted(result.automaton.num_states, "state")
    found = f"An {_kind(result.automaton)} and {size}" if own else f"An automaton of {size}"
    if not f.count:
        return f"{found} was extracted, but too few unasked words were left to test it."
    noun = "unasked test word" if f.basis == "unasked" else "test word"
    share = "all" if f.rate == 1 and f.count > 1 else f"{percent(f.rate)} of"
    text = f"{found} agrees with the model on {share} {counted(f.count, noun)}."
    text += f" One constant answer would agree on {percent(f.majority)}"
    labels, longer_labels = _by_label(result)
    text += f", so that says little. By the model's label it is {labels}." if labels else "."
    if longer and longer_labels:
        text += (
            f" Of the longer words, {percent(longer.majority)} have one label, so their rate "
            f"says little. By label it is {longer_labels}."
        )
    elif longer and longer.count:
        text += f" On longer words the automaton agrees on {percent(longer.rate)}."
    return text


def _by_label(result: Result) -> tuple[str, str]:
    """Each label's rate on the test words and on the longer ones, if nearly all have one label."""

    def listed(whole: Fidelity | None, parts: Mapping[Label, Fidelity]) -> str:
        if not (whole and whole.majority >= LOPSIDED and parts):
            return ""
        rates = [
            f"{percent(f.rate)} for {_label(result, y)} ({counted(f.count, 'word')})"
            for y, f in sorted(parts.items(), key=lambda part: -part[1].count)
        ]
        if len(rates) == 1:
            rates.append("untested for any other label")
        return ", ".join(rates[:_LABELS_LISTED]) + ", and more" * (len(rates) > _LABELS_LISTED)

    return (
        listed(result.fidelity, result.fidelity_by_class),
        listed(result.fidelity_longer, result.fidelity_longer_by_class),
    )


def _contradictions(result: Result) -> str | None:
    if (wrong := result.contradictions) is None:
        return None
    asked = f"the {counted(wrong.asked, 'word')} that the model was asked"
    if not wrong.count:
        return f"It is right on all of {asked}."
    first = wrong.shortest[0]
    word = spell(first.word[:60], result.automaton.alphabet) + " ..." * (len(first.word) > 60)
    return (
        f"It is wrong on {wrong.count:,} of {asked}. The shortest is {word} (model: "
        f"{_label(result, first.model)}, automaton: {_label(result, first.expected)})."
    )


def _warnings(result: Result) -> list[str]:
    """What a reader must know before trusting the fidelity."""
    fidelity, longer = result.fidelity, result.fidelity_longer
    warnings = [_DEFINITIONS["unasked"]] * (result.definition == "unasked")
    if not fidelity.count:  # the result's notes say why
        return warnings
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


def _other_readable(result: Result) -> FrontierEntry | None:
    """The best readable automaton, unless it is the chosen one."""
    readable = result.readable
    return readable if readable and readable.automaton != result.automaton else None


def _rates(result: Result) -> dict[str, Fidelity]:
    """Every overall rate of the result, by a name that says what agrees with what."""
    rates = {
        "Automaton and model (fidelity)": result.fidelity,
        "Automaton and model, longer words": result.fidelity_longer,
    }
    if readable := _other_readable(result):
        rates["Readable one and model"] = readable.fidelity
        rates["Readable one and model, longer words"] = readable.fidelity_longer
    if memory := result.memory:
        won = memory.automaton == result.automaton
        name, other = ("Finite one", memory.finite) if won else ("One with memory", memory.entry)
        rates[f"{name} and model"] = other.fidelity
        rates[f"{name} and model, longer words"] = other.fidelity_longer
    if result.surrogate:
        rates["Surrogate and model, C(T,D)"] = result.surrogate.model_agreement
        rates["Automaton and surrogate, C(D,A)"] = result.surrogate.automaton_agreement
    if result.target:
        rates["Model and target, C(L,T)"] = result.target.model_accuracy
        rates["Automaton and target, C(L,A)"] = result.target.automaton_accuracy
    return {name: rate for name, rate in rates.items() if rate is not None}


def _readable_sentence(result: Result) -> str | None:
    """What "the readable one" is, where there is one beside the chosen automaton."""
    if readable := _other_readable(result):
        size = counted(readable.automaton.num_states, "state")
        return f"The readable one, the best under a cap of {READABLE_STATES} states, has {size}."
    return None


def _parts(result: Result) -> dict[str, Fidelity]:
    """The automaton's agreement with the model on each part of the test words that has any."""
    parts = {
        "All": result.held_out.all,
        "Never asked by learning": result.held_out.kept,
        "Asked by learning": result.held_out.dropped,
        "Fresh: drawn after learning": result.held_out.fresh,
    }
    return {name: part for name, part in parts.items() if part.count}


def _sources(result: Result) -> dict[str, str]:
    """Where each kind of held-out word came from."""
    sources = {
        "Test words": result.test_source,
        "Fresh words": result.held_out.fresh_source,
        "Longer words": result.held_out.longer_source or "none",
    }
    return {name: text for name, text in sources.items() if text}


def _label(result: Result, label: Label) -> str:
    """A label of the automaton, or of the model as the automaton spells it."""
    if _accepts(result):
        return "accept" if label else "reject"
    return label_text(label)


def _example(result: Result) -> dict[str, object] | None:
    """The first test word of the length nearest to a dozen symbols, whatever its outcome."""
    if not result.test_labels:
        return None
    word = min(result.test_labels, key=lambda word: abs(len(word) - _EXAMPLE_SYMBOLS))
    return {
        "steps": list(zip(word, result.automaton.path(word)[1:], strict=True)),
        "model": result.test_labels[word],
        "automaton": result.automaton.outputs([word])[0],
    }


def _pictures(result: Result) -> dict[str, object]:
    drawn, comparison = drawn_entry(result), result.target
    target = (
        comparison.target if comparison and comparison.distinguishing_word is not None else None
    )
    picture = target_picture = memory_picture = None
    with suppress(GraphvizUnavailable):
        if result.memory:
            memory_picture = to_svg(result.memory.automaton)
        if drawn:
            picture = to_svg(drawn.automaton, **annotations(result, drawn.automaton))
        if target is not None and is_legible(target := target.minimize()):
            target_picture = to_svg(target)
    return {
        "drawn": drawn,
        "picture": picture,
        "memory_picture": memory_picture,
        "target_picture": target_picture,
        "uses": drawn and state_uses(result, drawn.automaton),
        "regex": drawn and _short_regex(drawn.automaton),
    }


def _short_regex(automaton: Extracted) -> str | None:
    if not isinstance(automaton, DFA) or automaton.num_states > _REGEX_STATES:
        return None
    try:
        regex = automaton.to_regex()
    except AutomatonError:  # past dfa-core's limit on length, so far too long to show
        return None
    return regex if len(regex) <= _REGEX_CHARACTERS else None


def rate_table(heading: str, rates: Rates) -> Table:
    rows: Table = [(heading, "Rate", "95% interval", "Majority", "Words")]
    for name, f in rates.items():
        words = f"{f.count:,}" + " unasked" * (f.basis == "unasked")
        figures = percent(f.rate), f"{percent(f.low)}-{percent(f.high)}", percent(f.majority), words
        rows.append((name, *figures) if f.count else (name, "", NOT_MEASURED, "", ""))
    return rows


def _target_lines(result: Result) -> Iterator[str]:
    target, alphabet = result.target, result.automaton.alphabet
    if target is None:
        return
    if target.distinguishing_word is not None:
        word = spell(target.distinguishing_word, alphabet)
        yield f"The automaton differs from the target, first on: {word}"
    elif target.target is None:
        yield "No word was found on which the automaton differs from the target."
    else:
        yield "The automaton is equivalent to the target."
    if not target.model_errors:
        yield "No word was found that the model gets wrong."
        return
    yield "The shortest words found that the model gets wrong:"
    for error in target.model_errors[:5]:
        yield f"  {spell(error.word, alphabet)}  (model: {error.model}, target: {error.expected})"
