"""Figures 2 to 5: what an extracted automaton says about its transformer."""

from dfa_core import DFA, Word, can_draw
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
from icl_data import DataError, balanced_words
from lstar_extract import Result, TargetComparison, render_report

_BOTH = {"method": ["surrogate", "auto"]}
_READABLE_STATES = 30
_FURTHER_LENGTHS, _PER_LENGTH = 20, 50


class ExplainSettings(ExtractionSettings):
    method: Method = "auto"
    """The paper's, or asking the transformer itself."""


def measure(settings: ExplainSettings, run: Run) -> None:
    subject, paper = Subject(run.trained(settings.training(run.seed))), published(settings)
    record_classifier(run, subject, paper)
    result = subject.extract(settings, settings.method, run)
    record_extraction(run, subject, result, paper if result.surrogate else Published())
    run.record("L's states", subject.language.num_states)
    sizes = [entry.automaton.num_states for entry in result.frontier]
    run.curve("C(T,A)", sizes, [entry.fidelity.rate for entry in result.frontier])
    _draw(run, subject.language, result)
    assert result.target
    _record_errors(run, result.target)
    _record_longer_words(run, subject, result, settings.data_seed)
    run._fragment("The extraction in full", render_report(result))


def _draw(run: Run, language: DFA, result: Result) -> None:
    run.automaton("The language", language)
    run.automaton(f"Extracted: C(T,A) {result.fidelity.rate:.2%}", result.automaton)
    if result.automaton.num_states > _READABLE_STATES or not can_draw(result.automaton):
        *_, small = (e for e in result.frontier if e.automaton.num_states <= _READABLE_STATES)
        run.automaton(f"From the frontier: C(T,A) {small.fidelity.rate:.2%}", small.automaton)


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


def _record_longer_words(run: Run, subject: Subject, result: Result, seed: int) -> None:
    first = 1 + int(max(part.lengths.max() for part in (subject.data.train, subject.data.test)))
    lengths = range(first, first + _FURTHER_LENGTHS)
    try:
        words = balanced_words(subject.language, lengths=lengths, per_length=_PER_LENGTH, seed=seed)
    except DataError as error:
        run.note("No longer words", str(error))
        return
    accuracy = subject.agreement(subject.language, words)
    record_rate(run, "longer C(L,T)", accuracy)
    record_rate(run, "longer C(T,A)", subject.agreement(result.automaton, words))
    run.record("longer T's majority", accuracy.majority, percent=True)


study = Study(
    name="extract-explain",
    summary="Extracted automata beside the true ones, and the transformer's errors (Figures 2-5).",
    settings=ExplainSettings,
    needs=needs_classifier,
    measure=measure,
    quick=Preset(QUICK | {"language": ["tomita-4", "mod-3"]} | _BOTH),
    paper=Preset({"language": ["tomita-3", "tomita-4", "d4", "mod-3"]} | _BOTH, seeds=3),
    views=[
        Table(
            title="Extracted automata",
            metrics=("C(L,T)", "C(T,A)", "T's majority", "states", "L's states", "equals L"),
            note=f"{RATES} {SPARSE} The paper finds the language itself for Tomita 4 and D4, and "
            "about 30 states for Tomita 3 and Mod 3.",
        ),
        Table(
            title="Errors, and longer words",
            metrics=("shortest error", "longer C(L,T)", "longer C(T,A)", "longer T's majority"),
            note="The length of the shortest word found that the transformer gets wrong. Longer "
            f"words have the {_FURTHER_LENGTHS} lengths past the data's, where its position "
            "embeddings are untrained.",
        ),
        Curves(
            title="Size against fidelity",
            names=("C(T,A)",),
            x="states",
            log_x=True,
            note="Each size's automaton is chosen on validation words, so a line can dip.",
        ),
    ],
)
