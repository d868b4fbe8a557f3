"""Turning a finished job into its result. The test words' labels are read here and nowhere else."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice, takewhile

import numpy as np

from .._adapters.running import TorchAdapter
from .._base.codes import Code, Packed, shortlex
from .._base.labels import quoted_label
from .._base.protocols import Label, Word
from .._base.sample import Sample
from .._course.fidelity import Exam, Fidelity
from .._course.frontier import Described
from .._course.result import READABLE_STATES
from .._course.split import WordSplit
from .._teacher.oracle import Oracle
from .methods.job import Job, Outcome
from .result import (
    Contradictions,
    Disagreement,
    Extracted,
    FrontierEntry,
    HeldOut,
    MemoryFit,
    Result,
)
from .target import Target, compare_with_target

_ONE_SIDED = 0.98
_REREAD_AT_ONCE = 50_000
_LISTED = 20


@dataclass(frozen=True)
class LateWords:
    """The words that were to be labelled after learning. The model may not have got that far."""

    fresh: Sequence[Code] = ()
    longer: Sequence[Code] = ()


def score(
    job: Job,
    outcome: Outcome,
    late: LateWords,
    split: WordSplit,
    method: str,
    target: Target | None,
    advise: bool,
) -> Result:
    """Choose an automaton and measure it, and then compare both with the target.

    With `advise`, a model that may not be finite-state gets a pointer to `memory=True`.
    """
    oracle, labels = job.teacher.oracle, job.teacher.oracle.labels
    ranking = job.frontier.rank(outcome.exact)
    finite, rival = ranking.choose(job.max_states), outcome.rival
    chosen = rival.machine if rival and rival.beats(finite, ranking) else finite
    test, fresh = oracle.reveal(job.test), oracle.reveal(late.fresh)
    # Past the first word that the budget did not reach, only asked words have labels.
    reached = takewhile(lambda code: code in oracle.held or code in oracle.answers, late.longer)
    longer, words = oracle.known(list(reached)), test + fresh
    exam, longer_exam = (
        Exam(some.labels, np.fromiter(map(oracle.used, some.codes), bool, len(some)), late_ones)
        for some, late_ones in ((words, len(fresh)), (longer, 0))
    )

    def bits(machine: Described) -> float:
        return machine.bits(len(labels.values))

    def entry(one: Described, automaton: Extracted) -> FrontierEntry:
        return FrontierEntry(
            automaton,
            exam.score(one.labels(words.packed), bits(one)),
            longer_exam.score(one.labels(longer.packed), bits(one)) if len(longer) else None,
            ranking.score(one),
        )

    def by_class(exam: Exam, words: Sample) -> dict[Label, Fidelity]:
        parts = exam.by(labels.names(words.labels), chosen.labels(words.packed))
        return dict(sorted(parts.items(), key=lambda part: str(part[0])))

    entries = {one: entry(one, labels.automaton(one)) for one in ranking.up_to(job.max_states)}
    best, found, memory = entries[finite], chosen.labels(words.packed), None
    if rival:
        memory = MemoryFit(entry(rival.machine, rival.automaton()), best, **rival.by_depth())
        best = best if chosen is finite else memory.entry
    small = best.automaton.num_states <= READABLE_STATES
    surrogate = outcome.score_surrogate
    comparison, working = None, outcome.stop_reason != "failed"
    if working:
        labels.require_accept()
    if working and target is not None:
        comparison = compare_with_target(oracle, target, best.automaton, test)
    wrong, asked = _contradicting(oracle, chosen)
    if working:
        oracle.confirm([*wrong[:_LISTED], *longer.codes])
    endless = outcome.endless and chosen is finite
    notes = [
        *outcome.notes,
        *([_on_endless_growth(oracle, wrong, advise)] if endless else ()),
        *_on_the_test_words(oracle, test, exam, best.fidelity),
        *_on_the_model(oracle),
    ]
    measured = best.fidelity.count > 0
    lengths = exam.by([len(code) for code in words.codes], found) if measured else {}
    longer_measured = best.fidelity_longer is not None and best.fidelity_longer.count > 0
    return Result(
        automaton=best.automaton,
        fidelity=best.fidelity,
        contradictions=Contradictions(len(wrong), _listed(oracle, wrong[:_LISTED], chosen), asked),
        frontier=tuple(entries.values()),
        fidelity_by_length=dict(sorted(lengths.items())),
        fidelity_by_class=by_class(exam, words) if measured else {},
        disagreements=_listed(oracle, shortlex(test.where(test.wrong(chosen)).codes), chosen),
        stop_reason=outcome.stop_reason,
        method=method,
        test_source=split.test_source,
        test_labels=_labelled(oracle, test),
        test_words_asked=int(exam.asked.sum()),
        notes=tuple(notes),
        target=comparison,
        surrogate=surrogate and surrogate(words, exam, found, bits(chosen)),
        fidelity_longer=best.fidelity_longer,
        fidelity_longer_by_class=by_class(longer_exam, longer) if longer_measured else {},
        held_out=HeldOut(
            all=exam.on(exam.tested, found),
            unasked=exam.unasked(found),
            kept=exam.on(exam.tested & ~exam.asked, found),
            dropped=exam.on(exam.asked, found),
            fresh=exam.on(~exam.tested, found),
            dropped_labels=_labelled(oracle, words.where(exam.asked)),
            fresh_labels=_labelled(oracle, fresh),
            fresh_source=_source("unasked random words of {} uniform symbols", fresh),
            longer_labels=_labelled(oracle, longer),
            longer_asked=tuple(oracle.codec.decode(longer.where(longer_exam.asked).codes)),
            longer_source=_source(_longer_source(split), longer),
        ),
        readable=best if small else entries[ranking.choose(READABLE_STATES)],
        memory=memory,
    )


def _contradicting(oracle: Oracle, chosen: Described) -> tuple[list[Code], int]:
    """Return the labelled words that the automaton gets wrong, in order, and the number of all."""
    held = [code for code in oracle.held if code not in oracle.answers]
    codes, wrong = chain(oracle.answers, held), list[Code]()
    while some := oracle.known(list(islice(codes, _REREAD_AT_ONCE))):
        wrong += some.where(some.wrong(chosen)).codes
    return shortlex(wrong), len(oracle.answers) + len(held)


def _labelled(oracle: Oracle, words: Sample) -> dict[Word, Label]:
    names = oracle.labels.names(words.labels)
    return dict(zip(oracle.codec.decode(words.codes), names, strict=True))


def _listed(oracle: Oracle, codes: list[Code], chosen: Described) -> tuple[Disagreement, ...]:
    given, expected = map(
        oracle.labels.names, (oracle.known(codes).labels, chosen.labels(Packed(codes)))
    )
    return tuple(map(Disagreement, oracle.codec.decode(codes), given, expected))


def _source(text: str, words: Sample) -> str | None:
    if not (lengths := sorted(set(map(len, words.codes)))):
        return None
    return text.format(f"{lengths[0]} to {lengths[-1]}" if lengths[1:] else lengths[0])


def _longer_source(split: WordSplit) -> str:
    if split.longer:
        return "the given longer words, of {} symbols"
    if split.drawn_lengths or not any((*split.training, *split.validation, *split.test)):
        return "random words of {} uniform symbols"
    return "given words joined end to end and cut to {} symbols"


def _on_the_model(oracle: Oracle) -> list[str]:
    notes = [*oracle.model._notes()] if isinstance(oracle.model, TorchAdapter) else []
    seen = oracle.labels.seen
    if len(seen) == 1:
        label = quoted_label(seen[0])
        notes.append(f"The model gave the label {label} to every word that was asked.")
    if oracle.too_long:
        notes.append(
            f"Learning stayed within the {oracle.longest} symbols that the model can take, and "
            "skipped longer queries. The automaton is a guess beyond that length."
        )
    return notes + [
        f"The model failed on {words}, so the run went on without them ({reason})."
        for words, reason in oracle.refusals.items()
    ]


def _on_the_test_words(oracle: Oracle, test: Sample, exam: Exam, fidelity: Fidelity) -> list[str]:
    """Say where the test words measure little or nothing."""
    if not fidelity.count:
        return [
            f"Fidelity could not be measured: learning asked {exam.asked.sum():,} of the "
            f"{len(test):,} test words, and an automaton of this size could have memorised them. "
            "Give more words, or test_words that are longer than the other words."
        ]
    notes = []
    if fidelity.basis == "unasked":
        notes.append(
            "The automaton does clearly worse on words that learning never asked than on all test "
            "words, so the fidelity counts only those."
        )
    if fidelity.majority >= _ONE_SIDED and len(test) > 1:
        (label,) = map(quoted_label, oracle.labels.names(np.array([test.commonest])))
        notes.append(
            f"The test words say almost nothing: {fidelity.majority:.1%} of them have the label "
            f"{label}, so one state would score as much. Pass words or test_words with examples "
            "of each label."
        )
    return notes


def _on_endless_growth(oracle: Oracle, wrong: list[Code], advise: bool) -> str:
    if not wrong:
        length = max(map(len, oracle.answers))
        reach = f"holds up to length {length}, on every word that was asked"
    elif first := len(wrong[0]):
        reach = (
            f"holds up to length {first - 1}, on every word that was asked, and fails on a word "
            f"of length {first}"
        )
    else:
        reach = "fails even on the empty word"
    return (
        "The model may not be finite-state: the hypothesis kept growing with the length of the "
        f"words. The automaton {reach}."
    ) + " To try counters and stacks, give memory=True, or --memory to the command." * advise
