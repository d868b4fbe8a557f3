"""Turning a finished job into its result. The test words' labels are read here and nowhere else."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from .._base.codes import Code, shortlex
from .._base.hypothesis import Hypothesis
from .._base.protocols import Label, Word
from .._base.sample import Sample
from .._course.fidelity import Fidelity, agreement
from .._course.split import WordSplit
from .._teacher.oracle import Oracle
from . import notes
from .exam import Exam
from .methods.job import Job, Outcome
from .records import READABLE_STATES, Disagreement, FrontierEntry, HeldOut
from .result import Result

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
        *([notes.on_endless_growth(oracle, chosen, (test, longer))] if outcome.endless else ()),
        *notes.on_the_model(oracle),
        *notes.on_the_test_words(oracle, test, dropped, split.own_test_words),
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
