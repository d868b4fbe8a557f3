"""Words like the given ones: more to validate on, and many to fit automata to."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, cycle, islice, takewhile

from ..._base.codes import Code
from ..._base.sample import Sample
from ..._course import shares
from ..._teacher.budget import BudgetSpent
from ..checks.random_words import edits, mutations_of, patchworks
from ..checks.stretching import gives_way
from ..unasked import ENOUGH_WORDS, unasked_like
from .job import Job, Outcome

MOST_WORDS = 150_000
_MOST_SYMBOLS = 6_000_000
_MOST_REFILLED = 1000
_DRAWS_PER_WORD = 4
_SLIPS = 2


def add_validation(job: Job, count: int) -> None:
    """A few hundred words cannot tell a fidelity of 0.98 from one of 0.99."""
    _add(job, _unasked(job, job.validation.codes, _affordable(job, count)), similar=True)


def enlarged(job: Job, count: float) -> Sample:
    """The training words, the mutations that learning has asked, and more up to `count` of them."""
    teacher, words = job.teacher, job.training.codes
    mean_length = 1 + sum(map(len, words)) / max(len(words), 1)
    count = int(min(count, MOST_WORDS, _MOST_SYMBOLS / mean_length))
    known = teacher.oracle.labelled(list(dict.fromkeys(teacher.mutations))).codes
    stream = mutations_of(words, teacher.oracle.codec.letters, teacher.rng)
    drawn = _drawn(job, stream, _affordable(job, count - len(known)))
    usable = [c for c in dict.fromkeys(chain(words, known, drawn)) if c not in teacher.barred]
    return teacher.oracle.label(usable[: len(words) + count])


def concluded(job: Job, outcome: Outcome) -> Outcome:
    """Replace the validation words if learning has left few, and settle whether it would end."""
    teacher, frontier, budget = job.teacher, job.frontier, job.budget
    if (left := frontier.count_unasked()) < ENOUGH_WORDS:
        with budget.share(**shares.NEW_VALIDATION_WORDS):
            count = min(max(len(job.validation), ENOUGH_WORDS), _MOST_REFILLED) - left
            similar = _unasked(job, frontier.given.codes, count)
            _add(job, similar, similar=True)
            lengths = map(len, islice(cycle(frontier.given.codes or job.test), len(similar), count))
            uniform = unasked_like(teacher.oracle, list(lengths), teacher.free, teacher.rng)
            _add(job, uniform, similar=False)
    # Noise makes a hypothesis grow too, but never one that is right on words it has not seen.
    if outcome.unfinished is not None and frontier.agrees(outcome.unfinished, _SLIPS):
        with suppress(BudgetSpent), budget.share(**shares.ENDLESS_GROWTH):
            return replace(outcome, endless=gives_way(teacher, outcome.unfinished))
    return outcome


def _add(job: Job, codes: list[Code], *, similar: bool) -> None:
    oracle = job.teacher.oracle
    job.teacher.barred.update(codes)
    oracle.attempt(lambda: oracle.hold_out(codes), "new validation words")
    job.frontier.add(oracle.reveal(codes), similar=similar)


def _unasked(job: Job, words: Sequence[Code], count: int) -> list[Code]:
    """Patchworks are far from any one word, so they may draw on the training words too."""
    teacher, letters = job.teacher, job.teacher.oracle.codec.letters
    stream = patchworks(job.frontier.given.codes, letters, teacher.rng)
    drawn = _drawn(job, stream or edits(words, letters, teacher.rng), count)
    return list(filter(teacher.free, drawn))


def _drawn(job: Job, stream: Iterator[Code], count: int) -> dict[Code, None]:
    """Draw mutations until `count` are new, or they repeat too often, or time is short."""
    teacher, drawn = job.teacher, dict[Code, None]()
    with job.budget.share(**shares.DRAWING_WORDS):
        timely = takewhile(lambda _: job.budget.seconds_left > 0, stream)
        for code in islice(timely, _DRAWS_PER_WORD * count):
            if code not in drawn and code not in teacher.barred:
                drawn[code] = None
                if not (count := count - teacher.oracle.unasked(code)):
                    break
    return drawn


def _affordable(job: Job, count: int) -> int:
    """Large batches go faster than the pace so far, so allow for three times that."""
    return int(max(min(count, job.budget.queries_left, 3 * job.budget.affordable_queries), 0))
