"""The machines that methods have found, judged by their errors on the validation words.

Every validation word counts, guarded as the test words are. The choice is the smallest machine that
no larger one beats by more than luck or memorising could explain.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.sample import Labelling, Sample
from .._teacher.oracle import Oracle
from .choice import Choice, undominated
from .fidelity import Exam, Fidelity, error_bits
from .result import READABLE_STATES

Marks: TypeAlias = NDArray[np.bool_]

_LEVEL = 0.05
# The price of a small answer: at most this many times the errors, or this much of the rate.
_MOST_ERRORS, NEGLIGIBLE = 1.5, 0.005
_LEVEL_AT_THAT_PRICE = 0.02
BITS_SAVED = 7
_WINS_PER_LOSS = 4
_CAN_MEMORISE = 12
# An exact machine of this size wins even where no unasked word is left to vouch for it.
_SURELY_SMALL = 4
_VOUCHING_WORDS = 20


class Described(Labelling, Protocol):
    """All that the choice knows of a machine: its answers, its size and its description length."""

    @property
    def num_states(self) -> int: ...

    def bits(self, num_labels: int) -> float:
        """Return the bits that spell it out, beyond those of a constant answer."""


class Candidate(Described, Protocol):
    """A machine that a frontier can keep. Machines that are the same must be equal."""

    @property
    def minimal(self) -> Self: ...

    def stored(self) -> Self:
        """Return it in the form that is cheapest to keep."""


Machine = TypeVar("Machine", bound=Candidate)


class Frontier(Generic[Machine]):
    """Keeps every machine that is offered, as a verdict changes when learning asks a word.

    The first offer is the constant with the commonest label. `extra` holds the words that were
    labelled later and kept from learning; those of them in `validation` count in the choice.
    """

    def __init__(self, oracle: Oracle, training: Sample, validation: Sample) -> None:
        self.given = training + validation
        self.validation = validation
        self.extra = Sample([], np.zeros(0, np.intp))
        self._oracle = oracle
        self._proper = len(validation)  # The user's own come first, and they end `given`.
        self._parts = [self.given]
        self._wrong: dict[Machine, list[Marks]] = {}
        self._eligible: list[Machine] = []
        self._best_rate: float | None = None

    def offer(self, machine: Machine) -> None:
        machine, budget = machine.stored(), self._oracle.budget
        if machine.bits(2) or not self._wrong:
            self._wrong.setdefault(machine, [])
        if budget.watched and len(self.validation):
            rate = 1 - float(self.validation.wrong(machine).mean())
            self._best_rate = max(self._best_rate or 0.0, rate)
        budget.report(states=machine.num_states, validation=self._best_rate)

    def add(self, words: Sample, *, similar: bool) -> None:
        """Add extra words. Only those that are `similar` to the given ones validate."""
        self.extra += words
        if similar and len(words):
            self._parts.append(_with_labels_like(words, self.given))
            self.validation += self._parts[-1]

    def choose_among(self, eligible: Iterable[Machine]) -> None:
        """From now on, choose another machine only under a cap that none of these meets."""
        self._eligible = list(eligible)

    def count_unasked(self) -> int:
        words = {*self.validation.codes, *self.extra.codes}
        return len(words) - sum(map(self._oracle.used, words))

    def agrees(self, machine: Machine, slips: int = 0) -> bool:
        """Whether it is right on every given word, and on all but `slips` of the extra ones."""
        return not self.given.wrong(machine).any() and int(self.extra.wrong(machine).sum()) <= slips

    def rank(self, exact: Machine | None = None) -> "Ranking[Machine]":
        """`exact` is a machine that passed every equivalence check on the model."""
        return Ranking(self, exact)

    def _mistakes(self, machine: Any) -> Marks:
        """Mark its errors on the training words, and then on the validation words."""
        known = self._wrong.get(machine, [])
        known += [part.wrong(machine) for part in self._parts[len(known) :]]
        return np.concatenate(known)


def _with_labels_like(words: Sample, given: Sample) -> Sample:
    """Thin out the labels that are commoner than among the given words, keeping about a quarter.

    An edit turns most words of a strict language into non-members, which the user's seldom are.
    """
    size = 1 + max(words.labels.max(), given.labels.max(initial=0))
    have = np.bincount(words.labels, minlength=size)
    shares = np.bincount(given.labels, minlength=size) / max(len(given), 1)
    total = max(np.min(have[shares > 0] / shares[shares > 0], initial=len(words)), len(words) / 4)
    kept = np.zeros(len(words), bool)
    for label in np.flatnonzero(have):
        kept[np.flatnonzero(words.labels == label)[: round(total * shares[label])]] = True
    return words.where(kept)


@dataclass(frozen=True)
class _Judged(Generic[Machine]):
    machine: Machine
    on_validation: Marks
    on_given: Marks
    errors: tuple[float, int]

    @property
    def size(self) -> int:
        return self.machine.num_states


class Ranking(Choice[_Judged[Machine]]):
    """The machines of a frontier, judged on its words as they are now."""

    def __init__(self, frontier: Frontier[Machine], exact: Machine | None) -> None:
        self._given, self._validation = frontier.given, frontier.validation
        self._proper, self._mistakes = frontier._proper, frontier._mistakes
        asked = np.fromiter(map(frontier._oracle.used, self._validation.codes), bool)
        self._exam = Exam(self._validation.labels, asked)
        self._num_labels = max(2, int(self._given.labels.max(initial=0)) + 1)
        # Minimising a large machine is put off until it has earned a place.
        earned = undominated(map(self._judge, frontier._wrong))
        self._entries = undominated(replace(e, machine=e.machine.minimal) for e in earned)
        if choices := undominated(map(self._judge, frontier._eligible)):
            self._least = choices[0].size
            self._entries = [e for e in self._entries if e.size < self._least] + choices
        if exact is not None and frontier.agrees(exact):
            # Where there are few words, a machine can pass the checks by learning all by heart.
            entry = self._judge(exact.minimal)
            tested = entry.size <= _SURELY_SMALL or frontier.count_unasked() >= _VOUCHING_WORDS
            if tested or self._bits(entry) <= self._bits(self._entries[0]):
                self._exact = entry

    def up_to(self, max_states: float) -> list[Machine]:
        """Return the frontier within a cap, smallest and so worst first."""
        return [entry.machine for entry in self.within(max_states)]

    def choose(self, max_states: float) -> Machine:
        """Return the exact machine if it fits, else the smallest that no other really beats."""
        return self.chosen(max_states).machine

    def beats(self, one: Described, other: Described) -> bool:
        """Whether one machine is really better than another, whatever their kinds and sizes."""
        ours, theirs, level = self._judge(one), self._judge(other), _LEVEL_AT_THAT_PRICE
        wins = self._wins_on_unasked_words(ours, theirs, level)
        return wins or self._explains_more(ours, theirs, level)

    def bits(self, machine: Described) -> float:
        """Return the bits that spell out a machine and its errors on the given words."""
        return self._bits(self._judge(machine))

    def score(self, machine: Described) -> Fidelity:
        """Return its guarded agreement on the validation words."""
        found = machine.labels(self._validation.packed)
        return self._exam.score(found, machine.bits(self._num_labels))

    def _judge(self, machine: Any) -> _Judged[Machine]:
        wrong, given = self._mistakes(machine), len(self._given)
        on_given, on_validation = wrong[:given], wrong[given - self._proper :]
        # The guard by bits is left to `_beats`, which can count the training words too.
        score = self._exam.score(np.where(on_validation, -1, self._exam.truth), 0)
        errors = 1 - score.rate if score.count else 0.0
        return _Judged(machine, on_validation, on_given, (errors, int(on_given.sum())))

    def _beats(self, large: _Judged[Machine], small: _Judged[Machine]) -> bool:
        # Many machines get their chance to be lucky, so a larger leap needs stronger evidence.
        level = _LEVEL * small.size / large.size
        return (
            self._wins_on_unasked_words(large, small, level)
            or self._explains_more(large, small, level)
            or self._rescues_a_label(large, small)
        )

    def _wins_on_unasked_words(
        self, large: _Judged[Machine], small: _Judged[Machine], level: float
    ) -> bool:
        ours, theirs, unasked = large.on_validation, small.on_validation, ~self._exam.asked
        if not _wins(ours[unasked], theirs[unasked], level):
            return False
        # Extra words crowd the model's odd corners, so the user's own may overrule them.
        ours, theirs = ours[: self._proper], theirs[: self._proper]
        # Poisson's upper limit, with 95% confidence.
        most = (np.sqrt(small.errors[1] + 1) + 0.8) ** 2
        close = most <= NEGLIGIBLE * len(self._given) and theirs.sum() <= ours.sum()
        return not close and chance_of_lead(theirs, ours) > _LEVEL

    def _explains_more(
        self, large: _Judged[Machine], small: _Judged[Machine], level: float
    ) -> bool:
        """Learning words by heart saves no bits, so this may be read on words that were asked.

        Bits alone are not enough: a state can pay for itself with one short word, or by fitting a
        noisy corner of the model. It then loses nearly as many words as it wins.
        """
        if self._bits(large) + BITS_SAVED >= self._bits(small):
            return False
        ours, theirs = large.on_given, small.on_given
        wins, losses = int((theirs & ~ours).sum()), int((ours & ~theirs).sum())
        # Where one part of the words is a coin, knowing which part saves more than memorising it
        # costs. So a large machine must also repay its states on the disputed words alone.
        more = large.machine.bits(self._num_labels) - small.machine.bits(self._num_labels)
        if (
            large.size > _CAN_MEMORISE
            and wins + losses - error_bits(wins + losses, losses, 2) < more
        ):
            return False
        clean = wins >= _WINS_PER_LOSS * losses
        return bool(clean and chance_of_lead(ours, theirs) < level) or _wins(
            large.on_validation[: self._proper], small.on_validation[: self._proper], level
        )

    def _bits(self, entry: _Judged[Machine]) -> float:
        labels = self._num_labels
        return entry.machine.bits(labels) + error_bits(len(self._given), entry.errors[1], labels)

    def _rescues_a_label(self, large: _Judged[Machine], small: _Judged[Machine]) -> bool:
        """A label may be too rare for any test, and still be all that the user cares about."""
        if any(large.errors) or large.size > READABLE_STATES:
            return False
        labels = self._given.labels
        return len(np.unique(labels[~small.on_given])) < len(np.unique(labels))


def _wins(ours: Marks, theirs: Marks, level: float) -> bool:
    """Whether our errors are really fewer. Less evidence will do where theirs pass the price."""
    if theirs.sum() > max(_MOST_ERRORS * ours.sum(), ours.sum() + NEGLIGIBLE * len(ours)):
        level = max(level, _LEVEL_AT_THAT_PRICE)
    return chance_of_lead(ours, theirs) < level


def chance_of_lead(ours: Marks, theirs: Marks) -> float:
    """The sign test of two machines' errors on the same words."""
    return sign_test(int((theirs & ~ours).sum()), int((ours & ~theirs).sum()))


def sign_test(wins: int, losses: int) -> float:
    """Return the chance that a fair coin, tossed `wins + losses` times, does at least as well."""
    if wins <= losses:
        return 1.0
    total, term, tail = wins + losses, 1.0, 0.0
    for fewer in range(losses, -1, -1):
        tail += term
        term *= fewer / (total - fewer + 1)
    return tail * 2 ** (error_bits(total, losses, 2) - total)
