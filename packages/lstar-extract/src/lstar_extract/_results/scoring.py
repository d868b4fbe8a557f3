"""Turning a finished job into its result. The test words' labels are read here and nowhere else."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from dfa_core import Automaton

from .._base.codes import shortlex
from .._base.fidelity import Fidelity, agreement
from .._base.hypothesis import Hypothesis
from .._base.protocols import Label
from .._base.records import Disagreement, FrontierEntry
from .._base.sample import Sample
from .._methods.job import Job, Method
from .result import Result
from .target import compare

Key = TypeVar("Key")


def score(job: Job, method: Method, test_source: str, target: Automaton | None) -> Result:
    oracle, labels = job.teacher.oracle, job.teacher.oracle.labels
    test = oracle.reveal()
    notes = [*job.notes, *_caveats(job)]
    asked = [teacher.oracle.answers for teacher in (job.teacher, job.stand_in) if teacher]
    test_words_asked = sum(any(code in answers for answers in asked) for code in test.codes)
    chosen = job.frontier.choose(job.max_states, method._tolerance)
    surrogate = job.score_surrogate(test, chosen) if job.score_surrogate else None
    truth, found = labels.names(test.labels), labels.names(chosen.labels(test.packed))

    def entry(hypothesis: Hypothesis) -> FrontierEntry:
        fidelity = agreement(truth, labels.names(hypothesis.labels(test.packed)))
        return FrontierEntry(labels.automaton(hypothesis), fidelity)

    best, frontier = entry(chosen), tuple(map(entry, job.frontier.up_to(job.max_states)))
    disagreements = _disagreements(job, test, chosen)
    comparison = None
    if target is not None:
        comparison = compare(oracle, labels.comparable(target, "target"), best.automaton, test)
    return Result(
        automaton=best.automaton,
        fidelity=best.fidelity,
        frontier=frontier,
        fidelity_by_length=dict(sorted(_by([len(c) for c in test.codes], truth, found).items())),
        fidelity_by_class=dict(sorted(_by(truth, truth, found).items(), key=lambda p: str(p[0]))),
        disagreements=disagreements,
        stop_reason=job.stop_reason,
        method=method.name,
        queries=job.budget.queries,
        model_calls=job.budget.model_calls,
        seconds=job.budget.seconds,
        test_source=test_source,
        test_labels=dict(zip(oracle.codec.decode(test.codes), truth, strict=True)),
        test_words_asked=test_words_asked,
        notes=tuple(notes),
        target=comparison,
        surrogate=surrogate,
    )


def _by(keys: Sequence[Key], truth: list[Label], found: list[Label]) -> dict[Key, Fidelity]:
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return {
        key: agreement([truth[i] for i in group], [found[i] for i in group])
        for key, group in groups.items()
    }


def _disagreements(job: Job, test: Sample, chosen: Hypothesis) -> tuple[Disagreement, ...]:
    oracle = job.teacher.oracle
    wrong = {test.codes[i]: test.labels[i] for i in np.flatnonzero(test.wrong(chosen)).tolist()}
    codes = shortlex(wrong)
    given = oracle.labels.names(np.array([wrong[code] for code in codes], dtype=np.intp))
    expected = oracle.labels.names(chosen.labels(codes))
    return tuple(map(Disagreement, oracle.codec.decode(codes), given, expected))


def _caveats(job: Job) -> list[str]:
    oracle, notes = job.teacher.oracle, []
    labels = oracle.labels
    labels.require_accept()
    if len(labels.seen) == 1:
        notes.append(f"The model gave the label {labels.seen[0]!r} to every word that was asked.")
    if oracle.too_long:
        notes.append(
            f"Learning stayed within the {oracle.longest} symbols that the model can take, and "
            "skipped longer queries. The automaton is a guess beyond that length."
        )
    return notes
