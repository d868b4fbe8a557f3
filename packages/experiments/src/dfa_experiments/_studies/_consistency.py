"""The extraction paper's consistency rates, each with its interval and its majority rate."""

import numpy as np

from dfa_experiments._run import Run
from dfa_experiments._studies._extraction import ExtractionSettings, Subject
from dfa_experiments._studies._zhang import Published, published
from lstar_extract import Fidelity, Result

RATES = (
    "C(X,Y) is the share of held-out words on which two of these agree: the language L, the "
    "transformer T, its surrogate D and the automaton A. One constant answer would agree with X at "
    "X's majority rate. The paper scores on words that L* was given, so its figures are not like "
    "for like."
)
SPARSE = (
    "For a sparse language, C(L,T) and C(T,A) are on the lengths seen in training, whose only "
    "members cannot be held out."
)

_LEARNABLE = 0.9


def measure_surrogate(settings: ExtractionSettings, run: Run) -> None:
    subject, paper = Subject(run.trained(settings.training(run.seed))), published(settings)
    record_classifier(run, subject, paper)
    result = subject.extract(settings, "surrogate", run)
    record_extraction(run, subject, result, paper)
    run.automaton("Extracted", result.automaton)


def record_rate(run: Run, name: str, found: Fidelity, paper: float | None = None) -> None:
    run.record(name, found.rate, interval=(found.low, found.high), paper=paper, percent=True)


def record_classifier(run: Run, subject: Subject, paper: Published) -> None:
    words, epochs = subject.data.seen_lengths(), subject.trained.history.epochs
    found = subject.agreement(subject.language, words)
    record_rate(run, "C(L,T)", found, paper.accuracy)
    learnable = None if paper.accuracy is None else paper.accuracy >= _LEARNABLE
    run.record("learnable", found.rate >= _LEARNABLE, paper=learnable)
    hits = subject.trained.classifier.predict(words.words) == words.labels
    run.record("balanced C(L,T)", np.average(hits, weights=words.weights), percent=True)
    run.record("L's majority", max(words.labels.mean(), 1 - words.labels.mean()), percent=True)
    run.record("T's majority", found.majority, percent=True)
    run.record("gives both labels", found.majority < 1)
    run.record("words", found.count)
    steps = [epoch.step for epoch in epochs]
    run.curve("training loss", steps, [epoch.train_loss for epoch in epochs])
    run.curve("validation accuracy", steps, [epoch.validation_accuracy for epoch in epochs])


def record_extraction(
    run: Run, subject: Subject, result: Result, paper: Published, prefix: str = ""
) -> Fidelity:
    """Returns C(T,A)."""
    found = subject.agreement(result.automaton, subject.data.seen_lengths())
    record_rate(run, f"{prefix}C(T,A)", found, paper.fidelity)
    run.record(f"{prefix}states", result.automaton.num_states)
    run.record(f"{prefix}seconds", result.seconds)
    if scores := result.surrogate:
        record_rate(run, "C(T,D)", scores.model_agreement, paper.surrogate)
        record_rate(run, "C(D,A)", scores.automaton_agreement)
        run.record("D's majority", scores.automaton_agreement.majority, percent=True)
        run.record("Diff1", scores.diff1, paper=paper.diff1)
        run.record("Diff2", scores.diff2, paper=paper.diff2)
    return found
