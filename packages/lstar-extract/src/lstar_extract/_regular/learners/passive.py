"""The passive learner: merge states, prune the result size by size, then search on from there."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..._base.codes import Ints
from ..._base.hypothesis import Hypothesis
from ..._base.sample import Sample
from ..._teacher.budget import Budget
from .state_merging import StateMerger

if TYPE_CHECKING:
    from .local_search import Fit, LocalSearch

_NOISE_LEVELS = (0.02, 0.0, 0.15)
_STEP = 0.1
_LARGEST_STEP = 0.4
_PASSES = 2
_ROUNDS_PER_PATIENCE = 2
_ANCESTORS = 1.2, 3.0
"""The sizes, as multiples of the wanted one, from which a search prunes again."""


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
        self._rng = rng
        self._offer = offer
        self._best: dict[int, Fit] = {}

    @cached_property
    def _search(self) -> "LocalSearch":
        self._budget.tick()
        # Imported here, as numba takes longer to load than the rest of the package.
        from .local_search import LocalSearch

        return LocalSearch(self._sample, self._budget, self._rng)

    def merge(self, max_states: int) -> None:
        """Merge states under several guesses at the noise, and prune each result."""
        merger = StateMerger(self._sample, self._num_symbols, self._budget)
        for noise in _NOISE_LEVELS:
            self.prune(self._blank(merger.merge(noise, max_states)))

    def adopt(self, hypothesis: Hypothesis) -> "Fit":
        """Take an automaton that was found elsewhere into the search."""
        return self._keep(self._search.fit(hypothesis))

    def prune(self, hypothesis: Hypothesis, landmark: float = 1, least: int = 1) -> Hypothesis:
        """Shrink an automaton to at most `least` states, by way of the size `landmark`.

        A step removes a tenth of the states, or more if time would run out before the last.
        """
        budget, step = self._budget, _STEP
        fit = self.adopt(hypothesis)
        while fit.size > least:
            started, size = budget.seconds, min(fit.size - 1, round(fit.size * (1 - step)))
            fit = self._keep(
                self._search.shrink(fit, int(landmark) if size < landmark < fit.size else size)
            )
            steps_left = max(budget.seconds_left / (budget.seconds - started + 1e-9), 1)
            step = min(max(_STEP, 1.5 * math.log(fit.size / least) / steps_left), _LARGEST_STEP)
        return fit.hypothesis

    def improve(self, size: int, patience: int) -> None:
        """Prune larger automata, or grown ones, down to `size` states, while that pays."""
        search, failures = self._search, 0
        self.adopt(self._blank(np.zeros((1, self._num_symbols), dtype=np.intp)))
        fit = best = self._best_within(size)
        for _ in range(_ROUNDS_PER_PATIENCE * patience):
            if not best.errors or failures == patience:
                break
            # A larger automaton may hold a chain of states that no growth would find.
            trial = self._best_within(int(size * self._rng.uniform(*_ANCESTORS)))
            if trial.size <= size or self._rng.random() < 0.5:
                trial = self._keep(search.grow(fit, 2 + fit.size // 5))
            while trial.size > size:
                trial = self._keep(search.shrink(trial, max(size, round(trial.size * (1 - _STEP)))))
            failures = 0 if trial.errors < 0.998 * best.errors else failures + 1
            best = self._best_within(size)
            # Slightly worse automata are kept too: they lead off a plateau.
            fit = trial if trial.errors <= 1.05 * best.errors else best

    def _blank(self, table: Ints) -> Hypothesis:
        return Hypothesis(table, np.full(len(table), self._sample.commonest))

    def _best_within(self, size: int) -> "Fit":
        fits = (fit for fit in self._best.values() if fit.size <= size)
        return min(fits, key=lambda fit: (fit.errors, fit.size))

    def _keep(self, fit: "Fit") -> "Fit":
        fit = self._search.polish(fit, _PASSES)
        if (minimal := fit.hypothesis.minimal).num_states < fit.size:
            fit = fit._replace(hypothesis=minimal)
        if fit.size not in self._best or fit.errors < self._best[fit.size].errors:
            self._best[fit.size] = fit
            self._offer(fit.hypothesis)
        return fit
