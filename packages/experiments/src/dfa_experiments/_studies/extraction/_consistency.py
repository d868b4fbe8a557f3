"""The extraction paper's consistency rates, each with its interval and its majority rate."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from dfa_core import Automaton, MemoryAutomaton, Word
from dfa_experiments._api.run import Run
from dfa_experiments._api.views import Table
from dfa_experiments._studies.extraction._extraction import (
    ExtractionSettings,
    Subject,
    extract_rivals,
    variations,
)
from dfa_experiments._studies.extraction._zhang import Published, published
from lstar_extract import Comparison, Fidelity, FrontierEntry, Result, compare

RATES = (
    "C(T,A) counts all test words. Where those that none of the compared extractions asked show "
    "that figure to be too high, it counts these alone, and a dash means that they are too few to "
    "tell. The paper scores on words that L* was given, so its figures are not directly comparable."
)
SPARSE = (
    "A sparse language has too few members at a length to hold any out. Its "
    "C(L,T) is measured on the lengths seen in training, and its C(T,A) on unseen "
    "lengths too."
)
LONGER = "Read each rate on longer words beside the majority rate on the same words."

_LEARNABLE = 0.9


def measure_surrogate(
    settings: ExtractionSettings, run: Run, *, varied: str, values: Sequence[object]
) -> None:
    """The surrogates with these `values` of the setting `varied` are scored together."""
    subject, paper = Subject(run.trained(settings.training(run.seed))), published(settings)
    record_classifier(run, subject, paper)
    rivals = variations(settings, varied, values)
    result, *others = extract_rivals(subject, [(s, "surrogate") for s in rivals], run)
    record_extractions(run, subject, {"": result}, paper, others)
    run.automaton("Extracted", result.automaton)


def record_rate(
    run: Run, name: str, found: Fidelity, paper: float | None = None, hits: ArrayLike | None = None
) -> None:
    """With the `hits` of each word, a verdict can pair it with another rate on the same words."""
    interval = found.low, found.high
    run.record(name, found.rate, samples=hits, interval=interval, paper=paper, percent=True)


def record_classifier(run: Run, subject: Subject, paper: Published) -> Fidelity:
    """Returns C(L,T)."""
    words, epochs = subject.data.seen_lengths(), subject.trained.history.epochs
    found = subject.agreement(subject.language, words)
    record_rate(run, "C(L,T)", found, paper.accuracy)
    learnable = None if paper.accuracy is None else paper.accuracy >= _LEARNABLE
    run.record("learnable", found.rate >= _LEARNABLE, paper=learnable)
    hits = subject.trained.classifier.predict(words.words) == words.labels
    run.record("balanced C(L,T)", np.average(hits, weights=words.weights), percent=True)
    run.record("L's majority", max(words.labels.mean(), 1 - words.labels.mean()), percent=True)
    run.record("gives both labels", found.majority < 1)
    run.record("words", found.count)
    steps = [epoch.step for epoch in epochs]
    run.curve("training loss", steps, [epoch.train_loss for epoch in epochs])
    run.curve("validation accuracy", steps, [e.validation_accuracy for e in epochs], percent=True)
    record_word(run, subject)
    return found


def record_word(run: Run, subject: Subject) -> None:
    """The middle one of the test words by length, as the report's example of an input."""
    words = sorted(subject.data.test.words, key=len)
    for word in words[len(words) // 2 :][:1]:
        labels = ("reject", "accept")
        right = labels[subject.language.accepts(word)]
        given = labels[int(subject.trained.classifier.predict([word])[0])]
        run.prompt(
            "One test word",
            [*word, "END"],
            {len(word): right},
            mistakes={len(word): given} if given != right else None,
            note="The transformer reads the whole word, and then gives one answer.",
        )


def scored(
    results: Sequence[Result],
    automata: Sequence[Automaton | MemoryAutomaton],
    words: Sequence[Word] | None = None,
) -> list[Fidelity]:
    """Each automaton's fidelity on the results' common test words, or on those among `words`."""
    found = compare([*automata, *results], words).fidelities
    return [found[place] for place in range(len(automata))]


def record_extractions(
    run: Run,
    subject: Subject,
    results: Mapping[str, Result],
    paper: Published,
    rivals: Sequence[Result] = (),
) -> Comparison:
    """Scores each result under its prefix, and the language as "L", on the same test words.

    The `rivals` are other runs' to record, but a word that they asked guards no figure here.
    """
    readable = {f"{prefix}readable ": r.readable for prefix, r in results.items() if r.readable}
    own: dict[str, Result | FrontierEntry] = {**results, **readable}
    others = {f"rival {place}": rival for place, rival in enumerate(rivals)}
    found = compare({**own, **others, "L": subject.language})
    words = sorted(found.test_labels)
    labels = np.array([found.test_labels[word] for word in words], bool)
    for prefix, result in own.items():
        fidelity, automaton = found.fidelities[prefix], result.automaton
        given = np.array(automaton.outputs(words), bool)
        hits = given == labels if fidelity.count == len(words) else None
        is_papers = isinstance(result, Result) and result.surrogate
        record_rate(run, f"{prefix}C(T,A)", fidelity, paper.fidelity if is_papers else None, hits)
        record_rate(run, f"{prefix}C(T,A), longer", found.fidelities_longer[prefix])
        run.record(f"{prefix}states", automaton.num_states)
    for prefix, result in results.items():
        run.record(f"{prefix}counted words", found.fidelities[prefix].count)
        run.record(f"{prefix}asked words", result.test_words_asked)
        run.record(f"{prefix}seconds", result.seconds)
        if result.contradictions:
            run.record(f"{prefix}contradictions", result.contradictions.count)
        if scores := result.surrogate:
            record_rate(run, "C(T,D)", scores.model_agreement, paper.surrogate)
            record_rate(run, "C(D,A)", scores.automaton_agreement)
            run.record("D's majority", scores.automaton_agreement.majority, percent=True)
            run.record("Diff1", scores.diff1, paper=paper.diff1)
            run.record("Diff2", scores.diff2, paper=paper.diff2)
    common = labels == (2 * labels.sum() > len(labels))
    run.record("T's majority", common.mean() if words else math.nan, samples=common, percent=True)
    run.record("unasked words", len(found.unasked))
    longer = found.fidelities_longer[next(iter(results))]
    run.record("T's majority, longer", longer.majority, percent=True)
    run.record("counted words, longer", longer.count)
    return found


def longer_and_readable(
    title: str = "Longer words, and the readable automaton", prefix: str = "", note: str = LONGER
) -> Table:
    """The table that follows each table of C(T,A)."""
    return Table(
        title=title,
        metrics=(
            f"{prefix}states",
            f"{prefix}C(T,A), longer",
            "T's majority, longer",
            f"{prefix}readable states",
            f"{prefix}readable C(T,A)",
            f"{prefix}readable C(T,A), longer",
        ),
        note=note,
    )
