"""Turning a finished job into its result. The test words' labels are read here and nowhere else."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from .._adapters.running import TorchAdapter
from .._base.codes import Code, shortlex
from .._base.hypothesis import Hypothesis
from .._base.labels import quoted_label
from .._base.protocols import Label, Word
from .._base.sample import Sample
from .._course.fidelity import Fidelity, agreement
from .._course.split import WordSplit
from .._teacher.oracle import Oracle
from .methods.job import Job, Outcome
from .records import READABLE_STATES, Disagreement, FrontierEntry, HeldOut
from .result import Result
from .teacher import Teacher
from .unasked import ENOUGH_WORDS, unasked_like


@dataclass(frozen=True)
class Exam:
    """Words only. Their labels are with the oracle, if the model got as far as giving them."""

    kept: list[Code]
    dropped: list[Code]
    fresh: list[Code] = field(default_factory=list)
    longer: list[Code] = field(default_factory=list)


def after_learning(oracle: Oracle, test: Sequence[Code], longer: Sequence[Code]) -> Exam:
    """Part the test words, and leave out the longer words that learning has asked."""
    dropped = [code for code in test if oracle.used(code)]
    kept = [code for code in test if not oracle.used(code)]
    return Exam(kept, dropped, longer=[code for code in longer if not oracle.used(code)])


def topped_up(exam: Exam, teacher: Teacher, split: WordSplit, rng: np.random.Generator) -> Exam:
    """Draw fresh words in place of the dropped ones, if too few test words are left."""
    if split.own_test_words or not exam.dropped or len(exam.kept) >= ENOUGH_WORDS:
        return exam
    oracle, count = teacher.oracle, len(exam.dropped)
    # A small budget leaves test words without labels, and they are the best replacements.
    spare = list(filter(oracle.unasked, split.test))[:count]
    lengths = [len(code) for code in exam.dropped[len(spare) :]]
    return replace(exam, fresh=spare + unasked_like(oracle, lengths, teacher.free, rng))


Key = TypeVar("Key")


def score(job: Job, outcome: Outcome, exam: Exam, split: WordSplit, method: str) -> Result:
    """Choose an automaton and measure it. The model is not asked anything."""
    oracle, labels = job.teacher.oracle, job.teacher.oracle.labels
    ranking = job.frontier.rank(outcome.exact)
    chosen = ranking.choose(job.max_states)
    kept, dropped, fresh, longer = map(
        oracle.reveal, (exam.kept, exam.dropped, exam.fresh, exam.longer)
    )
    test = kept + fresh
    surrogate = outcome.score_surrogate(test, chosen) if outcome.score_surrogate else None

    def rate(hypothesis: Hypothesis, words: Sample) -> Fidelity:
        return agreement(words.labels.tolist(), hypothesis.labels(words.packed).tolist())

    def entry(hypothesis: Hypothesis) -> FrontierEntry:
        return FrontierEntry(
            labels.automaton(hypothesis),
            rate(hypothesis, test),
            rate(hypothesis, longer) if len(longer) else None,
            rate(hypothesis, ranking.validation),
        )

    entries = {hypothesis: entry(hypothesis) for hypothesis in ranking.up_to(job.max_states)}
    small = chosen.num_states <= READABLE_STATES
    readable = chosen if small else ranking.choose(READABLE_STATES)
    truth, found = labels.names(test.labels), labels.names(chosen.labels(test.packed))
    remarks = [
        *outcome.notes,
        *([on_endless_growth(oracle, chosen, (test, longer))] if outcome.endless else ()),
        *on_the_model(oracle),
        *on_the_test_words(oracle, test, dropped, split.own_test_words),
    ]
    return Result(
        automaton=entries[chosen].automaton,
        fidelity=entries[chosen].fidelity,
        frontier=tuple(entries.values()),
        fidelity_by_length=dict(sorted(_by([len(c) for c in test.codes], truth, found).items())),
        fidelity_by_class=dict(sorted(_by(truth, truth, found).items(), key=lambda p: str(p[0]))),
        disagreements=_disagreements(oracle, test, chosen),
        stop_reason=outcome.stop_reason,
        method=method,
        queries=job.budget.queries,
        model_calls=job.budget.model_calls,
        seconds=job.budget.seconds,
        test_source=split.test_source,
        test_labels=_labelled(oracle, test),
        test_words_asked=len(dropped),
        notes=tuple(remarks),
        target=None,
        surrogate=surrogate,
        fidelity_longer=entries[chosen].fidelity_longer,
        held_out=HeldOut(
            kept=rate(chosen, kept),
            dropped=rate(chosen, dropped),
            fresh=rate(chosen, fresh),
            dropped_labels=_labelled(oracle, dropped),
            fresh_words=tuple(oracle.codec.decode(fresh.codes)),
            fresh_source=_fresh_source(fresh.codes, split),
            longer_labels=_labelled(oracle, longer),
            longer_source=_longer_source(longer.codes, split),
        ),
        readable=entries[readable],
        queries_sent=job.budget.queries_sent,
    )


def _labelled(oracle: Oracle, words: Sample) -> dict[Word, Label]:
    names = oracle.labels.names(words.labels)
    return dict(zip(oracle.codec.decode(words.codes), names, strict=True))


def _lengths(codes: Sequence[Code]) -> str:
    least, most = min(map(len, codes)), max(map(len, codes))
    return str(least) if least == most else f"{least} to {most}"


def _fresh_source(codes: Sequence[Code], split: WordSplit) -> str | None:
    if not codes:
        return None
    spare = set(split.test)
    drawn = [code for code in codes if code not in spare]
    parts = ["test words that the budget had left unlabelled"] * (len(drawn) < len(codes))
    if drawn:
        parts.append(f"unasked random words of {_lengths(drawn)} uniform symbols")
    return " and ".join(parts)


def _longer_source(codes: Sequence[Code], split: WordSplit) -> str | None:
    if not codes:
        return None
    if split.drawn_lengths or not any((*split.training, *split.validation, *split.test)):
        return f"random words of {_lengths(codes)} uniform symbols"
    return f"given words joined end to end and cut to {_lengths(codes)} symbols"


def _by(keys: Sequence[Key], truth: list[Label], found: list[Label]) -> dict[Key, Fidelity]:
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return {
        key: agreement([truth[i] for i in group], [found[i] for i in group])
        for key, group in groups.items()
    }


def _disagreements(oracle: Oracle, test: Sample, chosen: Hypothesis) -> tuple[Disagreement, ...]:
    wrong = oracle.reveal(shortlex(test.where(test.wrong(chosen)).codes))
    given, expected = map(oracle.labels.names, (wrong.labels, chosen.labels(wrong.packed)))
    return tuple(map(Disagreement, oracle.codec.decode(wrong.codes), given, expected))


_ONE_SIDED = 0.98
_REREAD_AT_ONCE = 50_000


def on_the_model(oracle: Oracle) -> list[str]:
    notes, seen = [], oracle.labels.seen
    if isinstance(oracle.model, TorchAdapter):
        notes += oracle.model._notes()
    if len(seen) == 1:
        label = quoted_label(seen[0])
        notes.append(f"The model gave the label {label} to every word that was asked.")
    if oracle.too_long:
        notes.append(
            f"Learning stayed within the {oracle.longest} symbols that the model can take, and "
            "skipped longer queries. The automaton is a guess beyond that length."
        )
    return notes


def on_refusals(oracle: Oracle) -> list[str]:
    return [
        f"The model failed on {words}, so the run went on without them ({reason})."
        for words, reason in oracle.refusals.items()
    ]


def on_the_test_words(oracle: Oracle, scored: Sample, dropped: Sample, own: bool) -> list[str]:
    """Say where the words that are left measure little or nothing."""
    if not len(scored):
        reason = "given test words are never replaced" if own else "no unasked word could be had"
        return [
            f"Fidelity could not be measured: learning asked about every test word, and {reason}. "
            "Pass test_words that are longer than the other words, or use method='passive'."
        ]
    lost = oracle.labels.names(np.setdiff1d(dropped.labels, scored.labels))
    notes = [
        f"No test word with the label {label} is left, as learning asked about them all. "
        "Fidelity says nothing about that label."
        for label in map(quoted_label, lost)
    ]
    share = float(np.mean(scored.labels == scored.commonest))
    if share >= _ONE_SIDED and len(scored) > 1:
        (label,) = map(quoted_label, oracle.labels.names(np.array([scored.commonest])))
        notes.append(
            f"The test words say almost nothing: {share:.1%} of them have the label {label}, so "
            "one state would score as much. Pass words or test_words with examples of each label."
        )
    return notes


def on_endless_growth(oracle: Oracle, chosen: Hypothesis, others: Sequence[Sample]) -> str:
    answers, wrong = iter(oracle.answers), list[Code]()
    batches = iter(lambda: list(islice(answers, _REREAD_AT_ONCE)), [])
    for words in chain(others, map(oracle.labelled, batches)):
        wrong += words.where(words.wrong(chosen)).codes
    if not wrong:
        length = max(map(len, oracle.answers))
        reach = f"holds up to length {length}, on every word that was asked"
    elif first := min(map(len, wrong)):
        reach = (
            f"holds up to length {first - 1}, on every word that was asked, and fails on a word "
            f"of length {first}"
        )
    else:
        reach = "fails even on the empty word"
    return (
        "The model may not be finite-state: the hypothesis kept growing with the length of the "
        f"words. The automaton {reach}."
    )
