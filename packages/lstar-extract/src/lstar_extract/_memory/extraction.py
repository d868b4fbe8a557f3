"""An extraction in which the best machine with memory challenges the best finite automaton.

Such a machine has no bound on its configurations, so it counts as larger than every finite one: it
is chosen only if it really beats them.
"""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, islice
from typing import Any

import numpy as np

from dfa_core import MemoryAutomaton

from .._base.codes import Code, Ints, Packed, shortlex
from .._base.hypothesis import Hypothesis
from .._base.sample import Sample
from .._course import shares
from .._course.fidelity import Exam, Fidelity
from .._course.frontier import BITS_SAVED, NEGLIGIBLE, Described, Marks, Ranking, chance_of_lead
from .._regular.checks.listed_words import depth_within, words_up_to
from .._regular.extraction import Regular
from .._regular.methods.job import Job, Outcome
from .._regular.methods.similar import add_validation
from .._regular.variations import Classify, Pump, Variations, grouped, in_turn
from .._teacher.budget import BudgetSpent
from .control import Control
from .depths import deep_words, holds_to, steps
from .machine import Machine, Memory
from .search import memories

_MOST_WORDS, _MOST_SYMBOLS = 3000, 100_000
_RARE, _SHORT_WORDS = 0.05, 2000
_SCALED, _DISPUTED = 60, 100
_WORDS_A_ROUND = 400
_REFINEMENTS, _WATCHED = 3, 2
_MORE_VALIDATION = 2000
_SHALLOW = 3
_LEVEL = 0.001
# What the finite learner still gets once the model has plainly followed a machine with memory.
_DEEP_ENOUGH, _TOKEN_QUERIES = 32, 10_000
_MOST_NOISE = 0.1


class WithMemory(Regular):
    def _outcomes(self, job: Job) -> Iterator[Outcome]:
        budget, rival = job.budget, None
        budget.report(stage="memory")
        # Its own random numbers leave the finite learner's as they would be without it.
        learner = _Learner(job, self._method._asks_new_words, self._rng.spawn(1)[0])
        with suppress(BudgetSpent), budget.share(**shares.MEMORY):
            for machine in learner.machines():
                yield Outcome(rival=(rival := _Rival(job, machine)))
        if rival and learner.asks:
            with budget.share(**shares.DEEP_WORDS):
                rival.test(learner)
        settled = rival and rival.holds_throughout and learner.errs_by_chance(rival.machine)
        notes = () if rival else ("No counter or stack helped to explain the model's labels.",)
        outcome, duels = Outcome(), rival and learner.asks
        share = shares.AFTER_MEMORY if settled else shares.BEFORE_THE_DUEL if duels else shares.REST
        with budget.share(**share), budget.at_most(_TOKEN_QUERIES) if settled else nullcontext():
            for outcome in super()._outcomes(job):
                reason = "converged" if settled else outcome.stop_reason
                yield replace(outcome, rival=rival, stop_reason=reason, notes=outcome.notes + notes)
        if rival and duels:
            with budget.share(**shares.DUEL_VALIDATION):
                add_validation(job, _MORE_VALIDATION - len(job.frontier.validation))
            rival.duel(job.frontier.rank(outcome.exact).choose(job.max_states), learner)


class _Learner:
    """Finds machines from the training words and, if it may ask, from words near them."""

    def __init__(self, job: Job, asks: bool, rng: np.random.Generator) -> None:
        self._job, self._oracle, self.asks, self._rng = job, job.teacher.oracle, asks, rng
        self.vary = Variations(self._oracle.codec.letters, rng)
        self.sample = _balanced_head(job.training)
        self._known = set(self.sample.codes)
        longest = max(map(len, self.sample.codes), default=0)
        counts = np.bincount(self.sample.labels, minlength=2)
        self._rare = counts.sum() - counts.max() <= _RARE * counts.sum()
        # A label may be rare because it has only a word or so of each length, as aⁿbⁿ has.
        self._longest = 2 * longest + 8 if self._rare else longest

    def machines(self) -> Iterator[Machine]:
        """Yield the best machine so far, each time that it may have changed."""
        job = self._job
        if self._rare:
            depth = min(depth_within(job.num_symbols, _SHORT_WORDS), self._longest)
            self._ask(list(words_up_to(self._oracle.codec.letters, depth)))
            rare = shortlex(self.sample.rarer().codes)
            pumps = list(map(Pump.of_runs, rare[:_SCALED]))
            scaled = (pump.word(n) for n in range(1, self._longest) for pump in pumps)
            self._ask([*dict.fromkeys(filter(self._new, scaled))][: 2 * _WORDS_A_ROUND])
        self._ask_near(None)
        found = self._memories()
        for memory in found:
            self._ask_near(memory)
        # Words that a memory cannot tell apart may show that it needs another counter.
        found = (found and self.asks and self._memories()) or found
        machines: list[Machine] = []
        yield from self._competing(machines, found)
        for refuted in range(_REFINEMENTS * (self.asks and bool(machines))):
            best, before = machines[0], self.sample.wrong(machines[0])
            # Its own pumps find the words that a counter of too few equations accepts wrongly.
            own = deep_words(best, self.sample, self._longest, self.vary, job.teacher.barred)
            self._ask(list(filter(self._new, own))[: _WORDS_A_ROUND // 2])
            self._ask_near(best)
            if not _more_than_before(self.sample.wrong(best)[len(before) :], before):
                return
            yield from (machines := self._ranked(machines))[:1]
            if refuted or machines[0] is best:  # The first runner-up is often right.
                yield from self._competing(machines, self._memories())

    def _competing(self, machines: list[Machine], found: list[Memory]) -> Iterator[Machine]:
        """Fit the memories in turn, and keep `machines` ranked, until one is never wrong."""
        controls = {memory: Control(memory, self.sample, self._job.budget) for memory in found}
        glanced: list[Machine] = []

        def fits() -> Iterator[list[Machine]]:
            for control in controls.values():
                glanced.append(control.glancing(self._rng))
                yield glanced[-1:]
            for machine in sorted(glanced, key=lambda m: controls[m.memory].bits(m))[:_WATCHED]:
                yield controls[machine.memory].watching(self._rng)

        for new in fits():
            machines[:] = self._ranked([*machines, *new])
            yield from machines[:1]
            if machines and not self.sample.wrong(machines[0]).any():
                return

    def errs_by_chance(self, machine: Machine) -> bool:
        """Whether the words near its errors are no worse than others, so that nothing is missed."""
        wrong = self.sample.wrong(machine)
        if wrong.mean() > _MOST_NOISE:
            return False
        erring = self.sample.where(wrong).codes
        for parents in grouped(erring, machine.labels(erring).tolist()):
            codes = self.vary.balanced([parents], _classes(machine), _WORDS_A_ROUND, self._new)
            alike = compress(codes, machine.labels(codes) == machine.labels(parents[:1]))
            if _more_than_before(self._ask(list(alike)).wrong(machine), wrong):
                return False
        return True

    def _memories(self) -> list[Memory]:
        with suppress(BudgetSpent), self._job.budget.share(**shares.FINDING_MEMORIES):
            return memories(self.sample, self._job.num_symbols, self._job.budget)
        return []

    def _ranked(self, machines: list[Machine]) -> list[Machine]:
        """Those that fit the cap and look at their memory, best first."""
        labels, cap = self._oracle.labels, self._job.max_states
        usable = [
            machine
            for machine in machines
            if not machine.is_blind and machine.automaton(labels).num_states <= cap
        ]
        return sorted(
            usable, key=lambda m: Control(m.memory, self.sample, self._job.budget).bits(m)
        )

    def _new(self, code: Code) -> bool:
        barred = code in self._known or code in self._job.teacher.barred
        return not barred and len(code) <= self._longest

    def _ask_near(self, guide: Memory | Machine | None) -> None:
        if self.asks:
            codes, classify = self.sample.codes, _classes(guide)
            parents = grouped(codes, zip(classify(codes), self.sample.labels.tolist(), strict=True))
            self._ask(self.vary.balanced(parents, classify, _WORDS_A_ROUND, self._new))

    def _ask(self, codes: list[Code]) -> Sample:
        oracle, new = self._oracle, list(filter(self._new, codes)) * self.asks
        with oracle.budget.share(**shares.MEMORY_WORDS):
            oracle.attempt(lambda: oracle.label(new), "words near the given ones")
        asked = oracle.labelled(new)
        self.sample += asked
        self._known.update(asked.codes)
        return asked


def _classes(guide: Memory | Machine | None) -> Classify:
    """Class words by a memory's last view, by a machine's label, or not at all."""
    if isinstance(guide, Memory):
        return lambda codes: guide.trace(codes).views.tolist()
    return lambda codes: guide.labels(codes).tolist() if guide else [0] * len(codes)


def _more_than_before(wrong: Marks, before: Marks) -> bool:
    """Whether new errors exceed the old rate by more than three standard deviations."""
    expected = before.mean() * len(wrong)
    return bool(wrong.sum() > expected + 3 * np.sqrt(expected))


def _balanced_head(sample: Sample) -> Sample:
    """As many words as the search has time for. Rare labels keep all of theirs."""
    mean = 1 + sum(map(len, sample.codes)) / max(len(sample), 1)
    count = min(_MOST_WORDS, max(int(_MOST_SYMBOLS / mean), _WORDS_A_ROUND))
    rows = list(islice(in_turn(grouped(range(len(sample)), sample.labels.tolist())), count))
    return sample.where(np.isin(np.arange(len(sample)), rows))


@dataclass(frozen=True, eq=False)
class _Bounded:
    """A machine that gives one label for good once its memory has passed a depth. It is finite."""

    machine: Machine
    depth: int
    beyond: int

    @property
    def num_states(self) -> int:
        return self.machine.num_states

    def bits(self, num_labels: int) -> float:
        return self.machine.bits(num_labels)

    def labels(self, words: Packed) -> Ints:
        trace = self.machine.memory.trace(words.codes)
        return np.where(trace.depths > self.depth, self.beyond, self.machine.read(trace))


class _Rival:
    """A machine, and the deep words that were labelled after it was settled on."""

    def __init__(self, job: Job, machine: Machine) -> None:
        self._job, self.machine = job, machine
        self._deep = Sample([], np.zeros(0, np.intp))
        self._disputed, self._asked = self._deep, np.zeros(0, bool)
        self._limit, self._tested = 0, False
        self._ladders: list[Hypothesis] = []
        shallow = machine.unfolded(_SHALLOW)
        self._finite_forms: list[Described] = [shallow] if shallow else []

    def test(self, learner: _Learner) -> None:
        job, oracle, machine = self._job, self._job.teacher.oracle, self.machine
        barred = job.teacher.barred
        codes = deep_words(machine, learner.sample, oracle.longest, learner.vary, barred)
        # A model that fails past the given length must not cost the words within it.
        for length in np.inf, max(map(len, job.training.codes), default=0):
            some = [code for code in codes if len(code) <= length]
            oracle.attempt(partial(oracle.hold_out, some), "deep words")
        self._deep, self._tested = oracle.known(codes), True
        self._asked = np.array([oracle.used(code) for code in self._deep.codes], bool)
        self._limit = holds_to(self._depths, self._deep.wrong(machine))
        if self._limit and (beyond := self._deep.where(self._depths > self._limit)):
            self._finite_forms.append(_Bounded(machine, self._limit, beyond.commonest))
            for ladder in (machine.unfolded(self._limit, y) for y in (beyond.commonest, None)):
                if ladder:
                    job.frontier.offer(ladder)
                    self._ladders.append(ladder)

    def duel(self, finite: Hypothesis, learner: _Learner) -> None:
        """Label words on which the two differ. The others may all be too easy for both."""
        oracle, ours = self._job.teacher.oracle, self.machine
        longest = max(map(len, known := learner.sample.codes + self._deep.codes))

        def differ(codes: list[Code]) -> Marks:
            return np.not_equal(ours.labels(codes), finite.labels(codes))

        def fresh(code: Code) -> bool:
            return len(code) <= longest and self._job.teacher.free(code)

        parents = grouped(known, zip(ours.labels(known), differ(known), strict=True))
        drawn = learner.vary.balanced(parents, differ, _WORDS_A_ROUND, fresh)
        codes = list(compress(drawn, differ(drawn)))[:_DISPUTED]
        oracle.attempt(partial(oracle.hold_out, codes), "deep words")
        self._disputed = oracle.known(codes)
        # The validation words may hold too few members to show what counting so far is worth.
        frontier = self._job.frontier
        for ladder in self._ladders[:1]:
            errors = [frontier.validation.wrong(machine).sum() for machine in (ladder, finite)]
            fits = ladder.num_states <= self._job.max_states and errors[0] <= errors[1]
            if fits and self._wins_deep(ladder, finite):
                frontier.choose_among([ladder])

    @property
    def _depths(self) -> Ints:
        return self.machine.memory.trace(self._deep.codes).depths

    @property
    def holds_throughout(self) -> bool:
        deep = self._limit == self._depths.max(initial=0) >= _DEEP_ENOUGH
        return deep and all(self._wins_deep(self.machine, form) for form in self._finite_forms)

    def automaton(self) -> MemoryAutomaton:
        return self.machine.automaton(self._job.teacher.oracle.labels)

    def beats(self, finite: Hypothesis, ranking: Ranking[Hypothesis]) -> bool:
        """Whether it beats that automaton and its own bounded forms, and loses to none of them."""

        def wins(one: Described, other: Described) -> bool:
            return ranking.beats(one, other) or self._wins_deep(one, other)

        ours = self.machine
        for other in finite, *self._finite_forms:
            # As among finite automata, a simpler answer is worth a negligible loss.
            lead = ranking.score(other).rate - ranking.score(ours).rate
            if self._wins_deep(other, ours) or (lead > NEGLIGIBLE and ranking.beats(other, ours)):
                return False
        # Without deep words, a ladder of states may be as right, and lose only by its size.
        shorter = not self._tested and ranking.bits(ours) + BITS_SAVED < ranking.bits(finite)
        return (shorter or wins(ours, finite)) and all(wins(ours, f) for f in self._finite_forms)

    def _wins_deep(self, one: Described, other: Described) -> bool:
        words = self._deep + self._disputed
        return chance_of_lead(words.wrong(one), words.wrong(other)) < _LEVEL

    def by_depth(self) -> dict[str, Any]:
        """Return the fields of `MemoryFit` that the deep words give."""
        exam, found = Exam(self._deep.labels, self._asked), self.machine.labels(self._deep.codes)
        depths = self._depths
        sides: dict[bool, Fidelity] = exam.by((depths <= self._limit).tolist(), found)
        return {
            "by_depth": dict(sorted(exam.by(steps(depths).tolist(), found).items())),
            "holds_to": self._limit,
            "within": sides.get(True),
            "beyond": sides.get(False),
        }
