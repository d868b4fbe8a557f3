"""The extraction paper's consistency rates, each with its interval and its majority rate."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from dfa_experiments._api.run import Run
from dfa_experiments._api.views import Table
from dfa_experiments._studies.extraction._extraction import ExtractionSettings, Subject
from dfa_experiments._studies.extraction._rivals import extract_rivals, variations
from dfa_experiments._studies.extraction._unasked import Unasked
from dfa_experiments._studies.extraction._zhang import Published, published
from lstar_extract import Fidelity, Result

RATES = (
    "C(T,A) is measured on the test words that none of the compared extractions "
    "asked about, and a dash means that none was left. The paper scores on words "
    "that L* was given, so its figures are not directly comparable."
)
SPARSE = (
    "A sparse language has too few members at a length to hold any out. Its "
    "C(L,T) is measured on the lengths seen in training, and its C(T,A) on unseen "
    "lengths too."
)
LONGER = "Read each rate on longer words beside the majority rate on the same words."

_LEARNABLE = 0.9


def measure_surrogate(
    settings: ExtractionSettings, run: Run, *, compare: str, values: Sequence[object]
) -> None:
    """The surrogates with these `values` of the setting `compare` share their unasked words."""
    subject, paper = Subject(run.trained(settings.training(run.seed))), published(settings)
    record_classifier(run, subject, paper)
    rivals = variations(settings, compare, values)
    result, *others = (
        e.result for e in extract_rivals(subject, [(s, "surrogate") for s in rivals], run)
    )
    record_extractions(run, {"": result}, paper, others)
    run.automaton("Extracted", result.automaton)


def record_rate(run: Run, name: str, found: Fidelity, paper: float | None = None) -> None:
    run.record(name, found.rate, interval=(found.low, found.high), paper=paper, percent=True)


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


def record_extractions(
    run: Run, results: Mapping[str, Result], paper: Published, rivals: Sequence[Result] = ()
) -> Unasked:
    """Scores each result, under its prefix, on the words that none asked, and returns those.

    The `rivals` are other runs' to record, but the words that they asked are left out too.
    """
    every = *results.values(), *rivals
    test, longer = Unasked.test_words(*every), Unasked.longer_words(*every)
    for prefix, result in results.items():
        found = test.fidelity(result.automaton)
        record_rate(run, f"{prefix}C(T,A)", found, paper.fidelity if result.surrogate else None)
        run.record(f"{prefix}states", result.automaton.num_states)
        run.record(f"{prefix}seconds", result.seconds)
        run.record(f"{prefix}dropped words", result.test_words_asked)
        further = longer.fidelity(result.automaton)
        record_rate(run, f"{prefix}C(T,A), longer", further)
        small = result.readable.automaton if result.readable else None
        run.record(f"{prefix}readable states", small.num_states if small else math.nan)
        record_rate(run, f"{prefix}readable C(T,A)", test.fidelity(small))
        record_rate(run, f"{prefix}readable C(T,A), longer", longer.fidelity(small))
        if scores := result.surrogate:
            record_rate(run, "C(T,D)", scores.model_agreement, paper.surrogate)
            record_rate(run, "C(D,A)", scores.automaton_agreement)
            run.record("D's majority", scores.automaton_agreement.majority, percent=True)
            run.record("Diff1", scores.diff1, paper=paper.diff1)
            run.record("Diff2", scores.diff2, paper=paper.diff2)
    for suffix, words in (("", found), (", longer", further)):
        run.record(f"T's majority{suffix}", words.majority, percent=True)
        run.record(f"unasked words{suffix}", words.count)
    return test


def longer_and_readable(
    title: str = "Longer words, and the readable automaton", prefix: str = ""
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
        note=LONGER,
    )
