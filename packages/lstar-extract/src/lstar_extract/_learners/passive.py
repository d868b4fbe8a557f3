"""The passive learner: merge states, prune the result size by size, then search on from there."""

from collections.abc import Callable

import numpy as np

from .._base.codes import Ints
from .._base.hypothesis import Hypothesis
from .._base.sample import Sample
from .._teacher.budget import Budget
from .local_search import Fit, LocalSearch
from .state_merging import StateMerger

LARGEST_PRUNED = 400
"""Pruning costs symbols x states a step, so it starts from no larger automaton than this."""

_NOISE_LEVELS = (0.02, 0.0, 0.15)
_LARGEST_POLISHED = 64


class PassiveLearner:
    """Fits automata of every size to a sample, and offers each that is its size's best so far."""

    def __init__(
        self,
        sample: Sample,
        num_symbols: int,
        budget: Budget,
        rng: np.random.Generator,
        offer: Callable[[Hypothesis], object],
    ) -> None:
        self._sample = sample
        self._num_symbols = num_symbols
        self._budget = budget
        self._search = LocalSearch(sample, budget, rng)
        self._offer = offer
        self._best: dict[int, Fit] = {}

    def merge(self, max_states: int) -> None:
        """Merge states under several guesses at the noise, and prune each result."""
        merger = StateMerger(self._sample, self._num_symbols, self._budget)
        for noise in _NOISE_LEVELS:
            self.prune(merger.merge(noise, max_states))

    def adopt(self, table: Ints) -> Fit:
        """Take a table that was found elsewhere into the search."""
        return self._keep(self._search.fit(table))

    def prune(self, table: Ints, landmark: float = 1) -> None:
        """Shrink a table down to one state, stopping at the size `landmark` on the way."""
        fit = self.adopt(table)
        while fit.size > 1:
            fit = self._keep(self._search.shrink(fit, int(landmark) if fit.size > landmark else 1))

    def improve(self, size: int, patience: int) -> None:
        """Grow and prune back the best automaton of at most `size` states, while that pays."""
        search, failures = self._search, 0
        self.adopt(np.zeros((1, self._num_symbols), dtype=np.intp))
        fit = best = self._best_within(size)
        while best.errors and failures < patience:
            trial = self._keep(search.grow(fit, 2 + fit.size // 5))
            while trial.size > size:
                trial = self._keep(search.shrink(trial, size))
            failures = 0 if trial.errors < best.errors else failures + 1
            best = self._best_within(size)
            # Slightly worse automata are kept too: they lead off a plateau.
            fit = trial if trial.errors <= 1.05 * best.errors else best

    def _best_within(self, size: int) -> Fit:
        fits = (fit for fit in self._best.values() if fit.size <= size)
        return min(fits, key=lambda fit: (fit.errors, fit.size))

    def _keep(self, fit: Fit) -> Fit:
        if fit.size <= _LARGEST_POLISHED:
            fit = self._search.polish(fit)
        if fit.size not in self._best or fit.errors < self._best[fit.size].errors:
            self._best[fit.size] = fit
            self._offer(fit.hypothesis)
        return fit
