"""Table 1: the paper's method on its 16 languages, beside asking the transformer itself."""

from dfa_experiments import Curves, Preset, Run, Study, Table
from dfa_experiments._studies._consistency import (
    RATES,
    SPARSE,
    record_classifier,
    record_extraction,
    record_rate,
)
from dfa_experiments._studies._extraction import (
    QUICK,
    ExtractionSettings,
    Method,
    Subject,
    needs_classifier,
)
from dfa_experiments._studies._zhang import Published, published
from icl_data import PAPER_LANGUAGES
from lstar_extract import Result

_PREFIXES: dict[Method, str] = {"surrogate": "", "auto": "auto "}
_WELL_LEARNED = 0.98


def measure(settings: ExtractionSettings, run: Run) -> None:
    subject, paper = Subject(run.trained(settings.training(run.seed))), published(settings)
    record_classifier(run, subject, paper)
    unseen = subject.data.unseen_lengths()
    if len(unseen):
        accuracy = subject.agreement(subject.language, unseen)
        record_rate(run, "unseen C(L,T)", accuracy)
        run.record("unseen T's majority", accuracy.majority, percent=True)
    found = []
    for method, prefix in _PREFIXES.items():
        result = subject.extract(settings, method, run)
        cited = paper if result.surrogate else Published()
        found.append(record_extraction(run, subject, result, cited, prefix))
        record_rate(run, f"{prefix}C(T,A), test split", result.fidelity)
        if len(unseen):
            record_rate(run, f"unseen {prefix}C(T,A)", subject.agreement(result.automaton, unseen))
        run.record(f"{prefix}finds L", _finds_language(subject, result))
        run.automaton(f"Extracted by {method}", result.automaton)
    run.record("auto falls short", found[1].rate < found[0].low)
    run.automaton("The language", subject.language)


def _finds_language(subject: Subject, result: Result) -> float:
    """NaN for a transformer that has not learned it."""
    words, language = subject.data.seen_lengths(), subject.language
    goal = subject.agreement(language, words).rate
    if goal < _WELL_LEARNED:
        return float("nan")
    small = (e.automaton for e in result.frontier if e.automaton.num_states <= language.num_states)
    return any(subject.agreement(automaton, words).rate >= goal for automaton in small)


study = Study(
    name="extract-effectiveness",
    summary="The paper's surrogate method and `auto` on BERTs of 16 languages (Table 1).",
    settings=ExtractionSettings,
    needs=needs_classifier,
    measure=measure,
    quick=Preset(QUICK | {"language": ["tomita-2", "tomita-4", "mod-3", "mod-4"]}),
    paper=Preset({"language": list(PAPER_LANGUAGES)}, seeds=3),
    views=[
        Table(
            title="What the transformers learned",
            metrics=("learnable", "C(L,T)", "L's majority", "balanced C(L,T)", "gives both labels"),
            note=f"{RATES} {SPARSE} Learnable is a C(L,T) of 0.9 or more. It is 1 for yes, like "
            "the last column. The balanced rate weighs members and non-members alike.",
        ),
        Table(
            title="Extraction through the surrogate",
            metrics=(
                "C(T,D)",
                "C(D,A)",
                "D's majority",
                "C(T,A)",
                "T's majority",
                "states",
                "seconds",
            ),
        ),
        Table(
            title="Extraction by auto",
            metrics=(
                "auto C(T,A)",
                "T's majority",
                "auto states",
                "auto seconds",
                "auto falls short",
            ),
            note="It asks the transformer itself, so there is no D. It falls short (1) where it is "
            "below the interval of the surrogate's C(T,A).",
        ),
        Table(
            title="Mean over the languages",
            metrics=("C(T,A)", "auto C(T,A)", "C(T,A), test split", "auto C(T,A), test split"),
            pool=("language",),
            at_least={"gives both labels": 1},
            note="A transformer that gives one label always is left out. The test split differs "
            "for sparse languages only: it has no training words, and has the unseen lengths.",
        ),
        Table(
            title="Whether the frontier holds the language",
            metrics=("finds L", "auto finds L"),
            note="1 if it has an automaton no larger than the true minimal DFA and at least as "
            f"faithful. A dash where C(L,T) is below {_WELL_LEARNED}.",
        ),
        Table(
            title="Sparse languages on unseen lengths",
            metrics=("unseen C(L,T)", "unseen C(T,A)", "unseen auto C(T,A)", "unseen T's majority"),
        ),
        Curves(title="Training", names=("training loss", "validation accuracy")),
    ],
)
