"""Automata that label words, judged by their errors on the validation words."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._base.hypothesis import Hypothesis
from .._base.sample import Sample
from .._course.choice import Choice, undominated
from .._course.result import READABLE_STATES
from .significance import description_length, sign_test

_LEVEL = 0.05
_BITS_SAVED = 7
# An exact hypothesis of this size wins even where no validation word is left to vouch for it.
_SURELY_SMALL = 4
_VOUCHING_WORDS = 20


@dataclass(frozen=True)
class _Judged:
    hypothesis: Hypothesis
    on_validation: NDArray[np.bool_]
    on_given: NDArray[np.bool_]

    @property
    def size(self) -> int:
        return self.hypothesis.num_states

    @property
    def errors(self) -> tuple[int, int]:
        return int(self.on_validation.sum()), int(self.on_given.sum())


class Ranking(Choice[_Judged]):
    """Automata judged on `validation`, whose answers learning has not used.

    `given` holds the user's training and validation words, used or not; it breaks ties. `exact` is
    a hypothesis that passed every equivalence check on the model. `extra` holds more unused words,
    which are only like the validation words. If any automata are `eligible`, the choice is among
    them, and the others only fill the frontier below.
    """

    def __init__(
        self,
        candidates: Iterable[Hypothesis],
        validation: Sample,
        extra: Sample,
        given: Sample,
        exact: Hypothesis | None = None,
        eligible: Iterable[Hypothesis] = (),
    ) -> None:
        self.validation = validation + extra
        self._proper = len(validation)
        self._given = given
        self._num_labels = max(2, int(given.labels.max(initial=0)) + 1)
        # Minimising a large hypothesis is put off until it has earned a place.
        earned = undominated(map(self._judge, candidates))
        self._entries = undominated(replace(e, hypothesis=e.hypothesis.minimal) for e in earned)
        if choices := undominated(map(self._judge, eligible)):
            self._least = choices[0].size
            self._entries = [e for e in self._entries if e.size < self._least] + choices
        self._exact = None if exact is None else self._vouched(self._judge(exact.minimal))

    def up_to(self, max_states: float) -> list[Hypothesis]:
        """Return the frontier within a cap, smallest and so worst first."""
        return [entry.hypothesis for entry in self.within(max_states)]

    def choose(self, max_states: float) -> Hypothesis:
        """Return the exact hypothesis if it fits, else the smallest that no other really beats."""
        return self.chosen(max_states).hypothesis

    def _judge(self, hypothesis: Hypothesis) -> _Judged:
        return _Judged(hypothesis, self.validation.wrong(hypothesis), self._given.wrong(hypothesis))

    def _vouched(self, exact: _Judged) -> _Judged | None:
        """Where there are few words, a hypothesis can pass the checks by learning all by heart."""
        if any(exact.errors):
            return None
        tested = len(self.validation) >= _VOUCHING_WORDS or exact.size <= _SURELY_SMALL
        return exact if tested or self._bits(exact) <= self._bits(self._entries[0]) else None

    def _beats(self, large: _Judged, small: _Judged) -> bool:
        # Many automata get their chance to be lucky, so a larger leap needs stronger evidence.
        level = _LEVEL * small.size / large.size
        return (
            self._wins_on_validation(large, small, level)
            or self._explains_more(large, small, level)
            or self._rescues_a_label(large, small)
        )

    def _wins_on_validation(self, large: _Judged, small: _Judged, level: float) -> bool:
        ours, theirs = large.on_validation, small.on_validation
        # Extra words crowd the model's odd corners. They may confirm a gap that the proper ones
        # show and have room for, but not open one.
        room, left = int(theirs[: self._proper].sum()), int(ours[: self._proper].sum())
        return left < room and sign_test(room, 0) < level and _chance(ours, theirs) < level

    def _explains_more(self, large: _Judged, small: _Judged, level: float) -> bool:
        """A state can pay for itself in bits with one short word, so bits alone are not enough."""
        saves = self._bits(large) + _BITS_SAVED < self._bits(small)
        return saves and _chance(large.on_given, small.on_given) < level

    def _bits(self, entry: _Judged) -> float:
        return description_length(entry.hypothesis, entry.on_given, self._num_labels)

    def _rescues_a_label(self, large: _Judged, small: _Judged) -> bool:
        """A label may be too rare for any test, and still be all that the user cares about."""
        if any(large.errors) or large.size > READABLE_STATES:
            return False
        labels = self._given.labels
        return len(np.unique(labels[~small.on_given])) < len(np.unique(labels))


def _chance(ours: NDArray[np.bool_], theirs: NDArray[np.bool_]) -> float:
    """The sign test of two automata's errors on the same words."""
    return sign_test(int((theirs & ~ours).sum()), int((ours & ~theirs).sum()))
