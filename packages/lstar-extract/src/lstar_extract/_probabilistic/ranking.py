"""Probabilistic automata, judged by their distance from the model on the validation words."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from .._base.protocols import Rows
from .._course.choice import Choice, undominated
from .prefix_tree import Machine, PrefixTree

EXACT = 1e-4
"""Distributions within this total variation count as the same."""

_LEVEL = 0.05
_LEAST_GAIN = 0.01
_GAIN_WORTH_A_STATE = 0.005
_ENOUGH_WORDS = 30


@dataclass(frozen=True)
class Judged:
    """The sums of the distances over each validation word, and over its unseen prefixes."""

    machine: Machine
    tvd: float
    by_word: Rows
    unseen_by_word: Rows

    @property
    def size(self) -> int:
        return len(self.machine)

    @property
    def errors(self) -> tuple[float]:
        return (round(self.tvd, 9),)


class Ranking(Choice[Judged]):
    """The validation words are independent of the training words, so they may share prefixes.

    `unseen` marks those that they do not share. `exact` agrees with all that learning has seen.
    """

    def __init__(
        self,
        candidates: Iterable[Machine],
        exact: Machine | None,
        validation: PrefixTree,
        unseen: NDArray[np.bool_],
    ) -> None:
        self._validation, self._unseen = validation, unseen
        self._telling = validation.by_word(unseen.astype(np.float64)) > 0
        self._entries = []
        self._exact = None if exact is None else self.judge(exact.minimal())
        self.add(candidates)

    def add(self, candidates: Iterable[Machine]) -> None:
        """Put those on the frontier that earn a place."""
        earned = undominated([*self._entries, *map(self.judge, candidates)])
        known = {entry.machine for entry in self._entries}
        self._entries = undominated(
            entry if entry.machine in known else self.judge(entry.machine.minimal())
            for entry in earned
        )

    def judge(self, machine: Machine) -> Judged:
        tree = self._validation
        distances = tree.distances(machine)
        by_word = tree.by_word(distances)
        tvd = float(by_word.sum()) / max(len(tree.visits), 1)
        return Judged(machine, tvd, by_word, tree.by_word(distances * self._unseen)[self._telling])

    def _beats(self, large: Judged, small: Judged) -> bool:
        gain = small.tvd - large.tvd
        # Many automata get their chance to be lucky, so a larger leap needs stronger evidence.
        level = _LEVEL * small.size / large.size
        if gain < EXACT / 10:
            return False
        # Learning the commonest prefixes by heart is a real gain too, but says little of a model.
        return _clearly_less(large.by_word, small.by_word, level) and (
            len(small.unseen_by_word) < _ENOUGH_WORDS
            or gain > _GAIN_WORTH_A_STATE * (large.size - small.size)
            or _clearly_less(large.unseen_by_word, small.unseen_by_word, level)
        )


def _clearly_less(ours: Rows, theirs: Rows, level: float) -> bool:
    """Less by a share that is worth having, and by a one-sided paired test over the words."""
    gains = theirs - ours
    if len(gains) < 2 or gains.sum() < _LEAST_GAIN * theirs.sum():
        return False
    needed = NormalDist().inv_cdf(1 - level)
    return bool(gains.mean() * np.sqrt(len(gains)) > needed * gains.std(ddof=1))
