"""Scoring machines on the test words, with a bootstrap over those words."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .._base.protocols import Rows
from .machine import Machine
from .prefix_tree import PrefixTree
from .records import KL_FLOOR, TIE, ProbabilisticFidelity

_RESAMPLES = 1000
_MOST_GROUPS = 2000
_RANGES = ((0.0, 1.0), (0.0, math.inf), (0.0, 1.0))


class Exam:
    """Every machine is scored on the same resamples. `unseen` marks nodes of the tree."""

    def __init__(self, test: PrefixTree, unseen: NDArray[np.bool_], seed: int) -> None:
        self._test, self._unseen = test, unseen
        # The words are independent and in random order, so many can be resampled in small groups.
        size = min(test.words, _MOST_GROUPS)
        self._groups = np.arange(test.words) % size
        draws = np.random.default_rng(seed).integers(size, size=(_RESAMPLES, size))
        self._resamples = np.array([np.bincount(row, minlength=size) for row in draws], float)
        rows = test.rows
        self._entropy = -(rows * np.log(np.where(rows > 0, rows, 1))).sum(axis=1)
        self._likeliest = _likeliest(rows)

    def fidelity(self, machine: Machine) -> ProbabilisticFidelity:
        test = self._test
        states = test.states(machine.table)
        floored = np.maximum(machine.rows, KL_FLOOR)
        logs = np.log(floored / floored.sum(axis=1, keepdims=True))
        guesses = _likeliest(machine.rows)
        guesses /= guesses.sum(axis=1, keepdims=True)
        values = (
            test.distances(machine),
            np.maximum(-np.einsum("nk,nk->n", test.rows, logs[states]) - self._entropy, 0),
            np.minimum(np.einsum("nk,nk->n", self._likeliest, guesses[states]), 1),
        )
        whole = self._over(values, np.ones(len(test)))
        if not self._unseen.any():
            return whole
        return replace(whole, unseen=self._over(values, self._unseen.astype(np.float64)))

    def _over(self, values: tuple[Rows, ...], counted: Rows) -> ProbabilisticFidelity:
        by_word = [self._test.by_word(column * counted) for column in (*values, counted)]
        sums = np.column_stack([np.bincount(self._groups, column) for column in by_word])
        totals, words = sums.sum(axis=0), int(np.count_nonzero(by_word[-1]))
        tvd, kl, agreement = (totals[:-1] / totals[-1]).tolist()
        intervals = list(_RANGES)
        if words > 1:
            resampled = self._resamples @ sums
            resampled = resampled[resampled[:, -1] > 0]
            ends = np.quantile(resampled[:, :-1] / resampled[:, -1:], [0.025, 0.975], axis=0)
            intervals = list(zip(*ends.tolist(), strict=True))
        return ProbabilisticFidelity(
            tvd, intervals[0], kl, intervals[1], agreement, intervals[2], int(totals[-1]), words
        )


def _likeliest(rows: Rows) -> Rows:
    return np.asarray(rows >= rows.max(axis=1, keepdims=True) - TIE, np.float64)
