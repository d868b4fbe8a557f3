"""An extraction of labels: label the words, learn, label unasked words, and score."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._base.codes import Code
from .._base.hypothesis import Hypothesis
from .._base.sample import Sample
from .._course import shares
from .._course.extraction import Extraction
from .._course.frontier import Frontier
from .._course.result import StopReason
from .._course.split import WordSplit
from .._teacher.oracle import Oracle
from .methods.job import Job, Method, Outcome
from .methods.similar import concluded
from .result import Result
from .scoring import LateWords, score
from .target import Target, require_comparable
from .teacher import Teacher
from .unasked import ENOUGH_WORDS, drawn_longer, unasked_like

# What the passes over the words cost, which cannot be interrupted.
_SECONDS_PER_SYMBOL = 3e-7


class Regular(Extraction[Result]):
    def __init__(
        self,
        oracle: Oracle,
        split: WordSplit,
        method: Method,
        target: Target | None,
        max_states: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(oracle)
        self._oracle, self._split, self._method, self._target = oracle, split, method, target
        self._max_states, self._rng = max_states, rng
        longer_rng, self._fresh_rng = rng.spawn(2)
        self._longer = split.longer
        if method._asks_new_words and not split.longer:
            self._longer = drawn_longer(oracle, split, longer_rng)
        # Uniform words test the same distribution only if the test words were drawn so too.
        self._draws_fresh = method._asks_new_words and split.drawn_tests
        self._job: Job | None = None
        self._outcome = Outcome()
        self._late = LateWords()
        self._notes: list[str] = []

    @property
    def _answered(self) -> bool:
        return bool(self._oracle.held)

    def _learn(self) -> StopReason:
        oracle, budget, split = self._oracle, self._budget, self._split
        wanted = (len(self._longer) + len(split.test) * self._draws_fresh) / budget.queries_left
        reserve = min(shares.RESERVED_QUERIES + wanted, shares.MOST_RESERVED_QUERIES)
        with budget.share(queries=1 - reserve):
            with budget.share(**shares.TEST_WORDS):
                oracle.check_repeatable(split.test)
                oracle.hold_out(split.test)
            oracle.reveal(split.test)
            oracle.labels.require_accept(early=True)
            require_comparable(oracle, self._target)
            # Label ids break ties, so the test words must not order them.
            oracle.labels.clear()
            with budget.share(time=1 - self._reserved_time()):
                self._label_other_words()
                job = self._started()
                for outcome in self._outcomes(job):
                    self._outcome = outcome
        budget.report(stage="scoring")
        self._ask_late_words(job)
        return self._outcome.stop_reason

    def _outcomes(self, job: Job) -> Iterator[Outcome]:
        return self._method._run(job)

    def _reserved_time(self) -> float:
        """The share of the time for the last calls of the model, and the last passes over words."""
        oracle, split = self._oracle, self._split
        left = max(oracle.budget.seconds_left, 1e-9)
        symbols = sum(map(len, (*split.training, *split.validation, *split.test)))
        calls = min(2.5 * oracle.batcher.fixed_seconds / left, shares.MOST_RESERVED_TIME)
        passes = min(symbols * _SECONDS_PER_SYMBOL / left, shares.MOST_TIME_FOR_PASSES)
        return max(shares.RESERVED_TIME, calls, passes)

    def _label_other_words(self) -> None:
        oracle, share = self._oracle, self._method._labelling_share
        if self._method._asks_empty_word:
            # Many models fail on it, and it is better to learn that before the time is spent.
            oracle.label([""])
        with oracle.budget.share(**share):
            with oracle.budget.share(**shares.VALIDATION_WORDS):
                oracle.hold_out(self._split.validation)
            oracle.label(self._split.training)

    def _started(self, cause: str = "to fit the budget") -> Job:
        """Return the job, made from the words that have labels by now."""
        if self._job is None:
            oracle, split = self._oracle, self._split
            training = oracle.labelled(split.training)
            validation = oracle.reveal(split.validation)
            test = [code for code in split.test if code in oracle.held]
            if not oracle.labels.values:
                # Even one state needs a label.
                oracle.ask(test[:1])
            frontier = Frontier[Hypothesis](oracle, training, validation)
            frontier.offer(_constant(frontier.given, len(oracle.codec.letters)))
            barred = {*split.test, *validation.codes, *self._longer}
            teacher = Teacher(oracle, training.codes, self._rng, barred)
            job = Job(teacher, training, validation, test, frontier, self._max_states)
            self._notes = [*split.notes, *_shortfalls(job, split, cause)]
            self._job = job
        return self._job

    def _ask_late_words(self, job: Job) -> None:
        """Spend the reserve on words in place of the used ones, and on the longer words."""
        oracle, budget = self._oracle, self._budget
        if self._method._asks_new_words:
            self._outcome = concluded(job, self._outcome)
        asked, fresh = [len(code) for code in job.test if oracle.used(code)], []
        if self._draws_fresh and len(job.test) - len(asked) < ENOUGH_WORDS:
            fresh = unasked_like(oracle, asked, job.teacher.free, self._fresh_rng)
        self._late = LateWords(fresh, self._longer)
        with budget.share(**shares.FRESH_WORDS):
            self._hold_out(fresh, "fresh test words")
        with budget.share(**shares.LONGER_WORDS):
            self._hold_out(self._longer, "the longer words")

    def _hold_out(self, codes: list[Code], name: str) -> None:
        self._oracle.attempt(lambda: self._oracle.hold_out(codes), name)

    def _score(self, reason: StopReason) -> Result:
        causes = {"interrupted": "as Ctrl-C came", "failed": "as the model failed"}
        job = self._started(f"{causes.get(reason)} during labelling")
        outcome = replace(
            self._outcome, stop_reason=reason, notes=(*self._notes, *self._outcome.notes)
        )
        name, advise = self._method.name, type(self) is Regular
        return score(job, outcome, self._late, self._split, name, self._target, advise)


def _shortfalls(job: Job, split: WordSplit, cause: str) -> list[str]:
    """Return notes on the words that the job lacks."""
    notes = []
    labelled = len(job.test), len(job.validation), len(job.training)
    given = len(split.test), len(split.validation), len(split.training)
    if labelled != given:
        parts = zip(labelled, given, ("test", "validation", "training"), strict=True)
        counts = ", ".join(f"{some:,} of {whole:,} {name}" for some, whole, name in parts)
        notes.append(f"The words were subsampled {cause}: {counts} words.")
    if not len(job.training):
        notes.append(
            "There were no training words, so nothing was fitted to words, and a pass of "
            "GivenWords, Mutations or PAC means nothing."
        )
    return notes


def _constant(sample: Sample, num_symbols: int) -> Hypothesis:
    """One state with the commonest label: the answer if no method gets to run."""
    return Hypothesis(np.zeros((1, num_symbols), dtype=np.intp), np.array([sample.commonest]))
