"""Table 1: the paper's method on its 16 languages, beside asking the transformer itself."""

import math

from dfa_core import DFA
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
)
from dfa_experiments._studies.extraction._extraction import (
    PAPER,
    QUICK,
    ExtractionSettings,
    Method,
    Subject,
    needs_classifier,
)
from dfa_experiments._studies.extraction._unasked import Unasked
from dfa_experiments._studies.extraction._zhang import SOURCE, published
from icl_data import PAPER_LANGUAGES
from lstar_extract import Result

_METHODS: dict[str, Method] = {"": "surrogate", "auto ": "auto"}
"""By the prefix of their metrics."""
_WELL_LEARNED = 0.98


def measure(settings: ExtractionSettings, run: Run) -> None:
    subject, paper = Subject(run.trained(settings.training(run.seed))), published(settings)
    language, learned = (
        subject.language,
        record_classifier(run, subject, paper).rate >= _WELL_LEARNED,
    )
    results = {prefix: subject.extract(settings, how, run) for prefix, how in _METHODS.items()}
    test = record_extractions(run, results, paper)
    run.record("L's states", language.num_states)
    record_rate(run, "C(L,T), unasked", test.fidelity(language))
    for prefix, result in results.items():
        record_rate(run, f"{prefix}C(T,A), test split", test.fidelity(result.automaton))
        signs = test.sign_test(result.automaton, language)
        run.record(f"{prefix}A alone agrees", signs.wins)
        run.record(f"{prefix}L alone agrees", signs.losses)
        run.record(f"{prefix}sign test p", signs.p)
        finds = _finds_language(language, result, test) if learned and test.labels else math.nan
        run.record(f"{prefix}finds L", finds)
        run.automaton(f"Extracted by {_METHODS[prefix]}", result.automaton)
    surrogate, auto = (test.fidelity(result.automaton) for result in results.values())
    run.record("auto falls short", auto.rate < surrogate.low if test.labels else math.nan)
    _record_unseen_lengths(run, subject, results, test)
    run.automaton("The language", language)
    for prefix, result in results.items():
        if result.readable and result.readable.automaton.num_states < result.automaton.num_states:
            run.automaton(f"Readable, by {_METHODS[prefix]}", result.readable.automaton)


def _finds_language(language: DFA, result: Result, test: Unasked) -> bool:
    goal = test.fidelity(language).rate
    small = (e.automaton for e in result.frontier if e.automaton.num_states <= language.num_states)
    return any(test.fidelity(automaton).rate >= goal for automaton in small)


def _record_unseen_lengths(
    run: Run, subject: Subject, results: dict[str, Result], test: Unasked
) -> None:
    words = subject.data.unseen_lengths()
    if not len(words):
        return
    record_rate(run, "unseen C(L,T)", subject.agreement(subject.language, words))
    unseen = test.among(words.words)
    for prefix, result in results.items():
        found = unseen.fidelity(result.automaton)
        record_rate(run, f"unseen {prefix}C(T,A)", found)
        run.record(f"unseen {prefix}states", result.automaton.num_states)
    run.record("unseen T's majority", found.majority, percent=True)
    run.record("unseen unasked words", found.count)


def _against_language(title: str, prefix: str) -> Table:
    own = ("states", "C(T,A)", "A alone agrees", "L alone agrees", "sign test p")
    return Table(
        title=title,
        metrics=("L's states", "C(L,T), unasked", *(prefix + name for name in own)),
        note="Both are scored on the same unasked words. The counts are the words on which only "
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
                "unasked words",
                "C(T,D)",
                "C(D,A)",
                "D's majority",
                "seconds",
            ),
            note=f"{RATES} The rates of D are on the words that this method did not ask.",
        ),
        longer_and_readable("The surrogate: longer words, and the readable automaton"),
        Table(
            title="Extraction by auto",
            metrics=(
                "auto C(T,A)",
                "auto states",
                "T's majority",
                "unasked words",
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
