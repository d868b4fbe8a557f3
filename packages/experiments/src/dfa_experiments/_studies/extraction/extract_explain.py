"""Figures 2 to 5: what an extracted automaton says about its transformer."""

from collections.abc import Sequence

from dfa_core import Word
from dfa_experiments._api import Answer, Curves, Introduction, Preset, Run, Study, Table
from dfa_experiments._studies._shared.wording import EXTRACTION, EXTRACTION_TERMS, is_faithful
from dfa_experiments._studies.extraction._consistency import (
    LONGER,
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
    extract_rivals,
    needs_classifier,
    variations,
)
from dfa_experiments._studies.extraction._zhang import SOURCE, published
from icl_data import DataError, balanced_words
from lstar_extract import TargetComparison

_BOTH = {"method": ["surrogate", "auto"]}
_FURTHER_LENGTHS, _PER_LENGTH = 20, 50


class ExplainSettings(ExtractionSettings):
    method: Method = "auto"
    """The paper's, or asking the transformer itself."""


def measure(settings: ExplainSettings, run: Run) -> None:
    subject, paper = Subject(run.trained(settings.training(run.seed))), published(settings)
    record_classifier(run, subject, paper)
    rivals = variations(settings, "method", _BOTH["method"])
    longer = _balanced_longer_words(run, subject, settings.data_seed)
    results = extract_rivals(subject, [(s, s.method) for s in rivals], run, longer)
    result, *others = results
    found = record_extractions(run, subject, {"": result}, paper, others)
    run.record("L's states", subject.language.num_states)
    frontier = [entry.automaton for entry in result.frontier]
    rates = [fidelity.rate for fidelity in scored(results, frontier)]
    run.curve("C(T,A)", [automaton.num_states for automaton in frontier], rates, percent=True)
    run.automaton("The language", subject.language)
    for name, prefix in ("Extracted", ""), ("Readable", "readable "):
        automaton, fidelity = found.automata.get(prefix), found.fidelities.get(prefix)
        if automaton and fidelity and not (prefix and automaton == result.automaton):
            rate = f"{fidelity.rate:.2%}" if fidelity.count else "not measured"
            run.automaton(f"{name}: C(T,A) {rate}", automaton)
    assert result.target
    _record_errors(run, result.target)
    run.extraction("The extraction in full", result)


def _record_errors(run: Run, target: TargetComparison) -> None:
    errors = target.model_errors
    run.record("equals L", target.distinguishing_word is None)
    run.record("shortest error", len(errors[0].word) if errors else float("nan"))
    found = [f"{'accepts' if e.model else 'rejects'} {_spelt(e.word)}" for e in errors]
    searched = f"Every word of up to {target.exhaustive_length} symbols was asked."
    lines = [*(found or ["None was found."]), *[searched] * (target.exhaustive_length >= 0)]
    run.note("The shortest words that the transformer gets wrong", "\n".join(lines))


def _spelt(word: Word) -> str:
    return ("" if all(len(s) == 1 for s in word) else " ").join(word) or "the empty word"


def _balanced_longer_words(run: Run, subject: Subject, seed: int) -> Sequence[Word] | None:
    """An extraction's own longer words are not balanced, as it never sees L."""
    first = 1 + int(max(part.lengths.max() for part in (subject.data.train, subject.data.test)))
    lengths = range(first, first + _FURTHER_LENGTHS)
    try:
        words = balanced_words(subject.language, lengths=lengths, per_length=_PER_LENGTH, seed=seed)
    except DataError as error:
        run.note("No balanced longer words", str(error))
        return None
    record_rate(run, "longer C(L,T)", subject.agreement(subject.language, words))
    return words.words


study = Study(
    name="extract-explain",
    summary="Extracted automata beside the true ones, and the transformer's errors (Figures 2-5).",
    settings=ExplainSettings,
    needs=needs_classifier,
    measure=measure,
    measure_on_cpu=True,
    quick=Preset(QUICK | {"language": ["tomita-4", "mod-3"]} | _BOTH),
    paper=Preset(PAPER | {"language": ["tomita-3", "tomita-4", "d4", "mod-3"]} | _BOTH, seeds=3),
    views=[
        Introduction(
            title="What does an extracted automaton reveal about its transformer?",
            source=f"{SOURCE} This study follows its Figures 2 to 5.",
            note=f"{EXTRACTION} The automaton is drawn beside that of the language, and their "
            "differences lead to words that the transformer gets wrong.",
            terms=EXTRACTION_TERMS,
        ),
        is_faithful(),
        Answer(
            title="Is the extracted automaton exactly that of the language?",
            metric="equals L",
            reaches=1,
            also=("states", "L's states", "shortest error"),
            note="The shortest error is the length of the shortest word found that the "
            "transformer gets wrong.",
        ),
        Table(
            title="Extracted automata",
            metrics=(
                "C(L,T)",
                "C(T,A)",
                "states",
                "T's majority",
                "counted words",
                "unasked words",
                "L's states",
                "equals L",
            ),
            note=f"{RATES} {SPARSE} The paper finds the language itself for Tomita 4 and D4, and "
            "about 30 states for Tomita 3 and Mod 3.",
        ),
        longer_and_readable(
            note=f"{LONGER} Here up to half of them are members of L. Their lengths are past "
            "those of the data, where the position embeddings are untrained."
        ),
        Table(title="Errors", metrics=("shortest error", "longer C(L,T)", "contradictions")),
        Curves(
            title="Size against fidelity",
            names=("C(T,A)",),
            x="states",
            log_x=True,
            note="Each size's automaton is chosen on validation words, so a line can dip.",
        ),
    ],
)
