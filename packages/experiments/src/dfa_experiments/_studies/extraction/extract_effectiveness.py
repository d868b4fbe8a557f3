"""Table 1: the paper's method on its 16 languages, beside asking the transformer itself."""

import math
from collections.abc import Mapping

from dfa_core import DFA, Automaton, Label, MemoryAutomaton, Word
from dfa_experiments._api import Curves, Introduction, Preset, Run, Study, Table
from dfa_experiments._studies._shared.wording import (
    EXTRACTION,
    EXTRACTION_TERMS,
    LEARNS_LANGUAGE,
    is_faithful,
)
from dfa_experiments._studies.extraction._consistency import (
    RATES,
    SPARSE,
    longer_and_readable,
    record_classifier,
    record_extractions,
    record_rate,
    scored,
)
from dfa_experiments._studies.extraction._extraction import (
    PAPER,
    QUICK,
    ExtractionSettings,
    Method,
    Subject,
    needs_classifier,
)
from dfa_experiments._studies.extraction._zhang import SOURCE, published
from icl_data import PAPER_LANGUAGES
from lstar_extract import Result, compare

_METHODS: dict[str, Method] = {"": "surrogate", "auto ": "auto"}
"""By the prefix of their metrics."""
_WELL_LEARNED = 0.98
_SIGN_TEST = ("A alone agrees", "L alone agrees", "sign test p")


def measure(settings: ExtractionSettings, run: Run) -> None:
    subject, paper = Subject(run.trained(settings.training(run.seed))), published(settings)
    language = subject.language
    learned = record_classifier(run, subject, paper).rate >= _WELL_LEARNED
    results = {prefix: subject.extract(settings, how, run) for prefix, how in _METHODS.items()}
    found, both = record_extractions(run, subject, results, paper), list(results.values())
    goal = found.fidelities["L"]
    run.record("L's states", language.num_states)
    record_rate(run, "L's fidelity", goal)
    for prefix, result in results.items():
        own = found.fidelities[prefix]
        counted = found.unasked if own.basis == "unasked" else found.test_labels
        labels = {word: found.test_labels[word] for word in counted if own.count}
        signs = sign_test(labels, result.automaton, language)
        for name, value in zip(_SIGN_TEST, signs, strict=True):
            run.record(prefix + name, value)
        small = [
            e.automaton for e in result.frontier if e.automaton.num_states <= language.num_states
        ]
        finds = any(fidelity.rate >= goal.rate for fidelity in scored(both, small))
        run.record(f"{prefix}finds L", finds if learned and goal.count else math.nan)
        run.automaton(f"Extracted by {_METHODS[prefix]}", result.automaton)
    surrogate, auto = (found.fidelities[prefix] for prefix in results)
    measured = surrogate.count and auto.count
    run.record("auto falls short", auto.rate < surrogate.low if measured else math.nan)
    _record_unseen_lengths(run, subject, results)
    run.automaton("The language", language)
    for prefix, result in results.items():
        if result.readable and result.readable.automaton.num_states < result.automaton.num_states:
            run.automaton(f"Readable, by {_METHODS[prefix]}", result.readable.automaton)


def sign_test(
    labels: Mapping[Word, Label], first: Automaton | MemoryAutomaton, second: DFA
) -> tuple[float, ...]:
    """The words on which each alone is right, and the chance of as many for the first by luck."""
    if not labels:
        return math.nan, math.nan, math.nan
    rows = zip(
        labels.values(), first.outputs(list(labels)), second.outputs(list(labels)), strict=True
    )
    edges = [(one == label) - (two == label) for label, one, two in rows]
    wins, losses = edges.count(1), edges.count(-1)
    ways = sum(math.comb(wins + losses, fewer) for fewer in range(losses + 1))
    return wins, losses, ways / 2 ** (wins + losses)


def _record_unseen_lengths(run: Run, subject: Subject, results: dict[str, Result]) -> None:
    words = subject.data.unseen_lengths()
    if not len(words):
        return
    record_rate(run, "unseen C(L,T)", subject.agreement(subject.language, words))
    found = compare(results, words.words)
    for prefix, result in results.items():
        record_rate(run, f"unseen {prefix}C(T,A)", found.fidelities[prefix])
        run.record(f"unseen {prefix}states", result.automaton.num_states)
    run.record("unseen T's majority", found.fidelities[""].majority, percent=True)
    run.record("unseen unasked words", len(found.unasked))


def _against_language(title: str, prefix: str) -> Table:
    own = ("states", "C(T,A)", *_SIGN_TEST)
    return Table(
        title=title,
        metrics=("L's states", "L's fidelity", *(prefix + name for name in own)),
        note="Both are scored by the same rule. The counts are the words of C(T,A) on which only "
        "one of the two agrees with T. The exact, one-sided p is small where A is the more "
        "faithful; results.csv has it for each seed.",
    )


study = Study(
    name="extract-effectiveness",
    summary="The paper's surrogate method and `auto` on BERTs of 16 languages (Table 1).",
    settings=ExtractionSettings,
    needs=needs_classifier,
    measure=measure,
    measure_on_cpu=True,
    quick=Preset(QUICK | {"language": ["tomita-2", "tomita-4", "mod-3", "mod-4"]}),
    paper=Preset(PAPER | {"language": list(PAPER_LANGUAGES)}, seeds=3),
    views=[
        Introduction(
            title="Can a small automaton say what a transformer has learned about a regular "
            "language?",
            source=f"{SOURCE} This study repeats its Table 1.",
            note=f"{EXTRACTION} Two methods are compared: the paper's, which goes through a "
            "surrogate, and auto.",
            terms=EXTRACTION_TERMS,
        ),
        LEARNS_LANGUAGE,
        is_faithful("the surrogate's automaton"),
        is_faithful("auto's automaton", "auto "),
        Table(
            title="What the transformers learned",
            metrics=("learnable", "C(L,T)", "L's majority", "balanced C(L,T)", "gives both labels"),
            note=f"{SPARSE} A language is learnable if C(L,T) is 90% or more. The balanced rate "
            "weighs members and non-members alike.",
        ),
        Table(
            title="Extraction through the surrogate",
            metrics=(
                "C(T,A)",
                "states",
                "T's majority",
                "counted words",
                "unasked words",
                "contradictions",
                "C(T,D)",
                "C(D,A)",
                "D's majority",
                "seconds",
            ),
            note=f"{RATES} The rates of D are guarded by the words that this method did not ask.",
        ),
        longer_and_readable("The surrogate: longer words, and the readable automaton"),
        Table(
            title="Extraction by auto",
            metrics=(
                "auto C(T,A)",
                "auto states",
                "T's majority",
                "auto counted words",
                "unasked words",
                "auto contradictions",
                "auto seconds",
                "auto falls short",
            ),
            note="Auto asks the transformer itself, so there is no D. It falls short where its "
            "C(T,A) is below the interval of the surrogate's.",
        ),
        longer_and_readable("Auto: longer words, and the readable automaton", "auto "),
        Table(
            title="Mean over the languages",
            metrics=(
                *(
                    prefix + name
                    for prefix in _METHODS
                    for name in ("C(T,A)", "states", "C(T,A), longer")
                ),
                "T's majority, longer",
            ),
            pool=("language",),
            at_least={"gives both labels": 1},
            note="A transformer that gives one label always is left out, and so is a rate that "
            "could not be measured.",
        ),
        _against_language("The surrogate's automaton against the true one", ""),
        _against_language("Auto's automaton against the true one", "auto "),
        Table(
            title="Whether the frontier holds the language",
            metrics=("finds L", "auto finds L"),
            note="It does if it has an automaton that is no larger than the true minimal DFA "
            "and at least as faithful. A dash means that C(L,T) is below "
            f"{_WELL_LEARNED:.0%}.",
        ),
        Table(
            title="Sparse languages on unseen lengths",
            metrics=(
                "unseen C(L,T)",
                "unseen C(T,A)",
                "unseen states",
                "unseen auto C(T,A)",
                "unseen auto states",
                "unseen T's majority",
                "unseen unasked words",
            ),
        ),
        Curves(title="Training", names=("training loss", "validation accuracy")),
    ],
)
