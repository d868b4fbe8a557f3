"""Fitting an automaton of a given size to labelled words, by changing one transition at a time.

Outputs are never searched: each state takes the commonest label of the words that end in it (Lucas
and Reynolds). One backward pass, O(symbols x states), estimates the gain of every redirection of
every transition; only the most promising are then tried exactly.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.codes import Ints
from .._base.hypothesis import Hypothesis
from .._base.sample import Sample
from .._teacher.budget import Budget

_FAILURES_IN_A_ROW = 12
_PASSES = 4
_EXACT_REMOVALS = 6
# Above this size a step removes a tenth of the states at once, on the estimate alone.
_SINGLE_STEPS_BELOW = 20


class Fit(NamedTuple):
    hypothesis: Hypothesis
    errors: int

    @property
    def size(self) -> int:
        return self.hypothesis.num_states


class LocalSearch:
    """Tables are [states, symbols]; transition e is their flat entry e."""

    def __init__(self, sample: Sample, budget: Budget, rng: np.random.Generator) -> None:
        self._sample = sample
        self._num_labels = int(sample.labels.max(initial=0)) + 1
        self._commonest = sample.commonest
        self._budget = budget
        self._rng = rng

    def fit(self, table: Ints) -> Fit:
        """Give a table its best outputs."""
        self._budget.tick()
        sample, width = self._sample, self._num_labels
        keys = sample.packed.run(table) * width + sample.labels
        counts = np.bincount(keys, minlength=len(table) * width).reshape(-1, width)
        outputs = np.where(counts.any(axis=1), counts.argmax(axis=1), self._commonest)
        return Fit(Hypothesis(table, outputs), len(sample) - int(counts.max(axis=1).sum()))

    def polish(self, fit: Fit) -> Fit:
        """Redirect transitions while that lowers the errors."""
        for _ in range(_PASSES):
            if not fit.errors:
                break
            gains, before, failures = self._gains(fit.hypothesis)[:-1], fit.errors, 0
            best = gains.max(axis=1)
            for edge in np.argsort(-best, kind="stable")[: np.count_nonzero(best)].tolist():
                table = fit.hypothesis.transitions.copy()
                table.flat[edge] = gains[edge].argmax()
                trial = self.fit(table)
                fit, failures = (trial, 0) if trial.errors < fit.errors else (fit, failures + 1)
                if failures == _FAILURES_IN_A_ROW:
                    break
            if fit.errors == before:
                break
        return fit

    def shrink(self, fit: Fit, least: int = 1) -> Fit:
        """Remove the state, or the few, that others replace best; keep `least` or more."""
        size, table = fit.size, fit.hypothesis.transitions
        gains = self._gains(fit.hypothesis).astype(np.float64)
        targets = np.append(table.ravel(), 0)
        together = np.zeros((size, size))
        np.add.at(together, targets, gains)
        np.fill_diagonal(together, -np.inf)
        # A transition with little traffic follows the others that share its target.
        apart = (
            gains + together[targets] / (1 + np.bincount(targets, minlength=size))[targets, None]
        )
        ranked = np.argsort(-together.max(axis=1), kind="stable").tolist()
        if size < _SINGLE_STEPS_BELOW:
            trials = [
                self.fit(_without(table, [state], preference))
                for state in ranked[:_EXACT_REMOVALS]
                for preference in (together[targets], apart)
            ]
            return min(trials, key=lambda trial: trial.errors)
        removed: list[int] = []
        needed: set[int] = set()
        for state in ranked:
            heir = int(together[state].argmax())
            if state not in needed and heir not in removed:
                removed.append(state)
                needed.add(heir)
            if len(removed) == min(size // 10, size - least):
                break
        return self.fit(_without(table, removed, apart))

    def grow(self, fit: Fit, count: int) -> Fit:
        """Give `count` transitions, drawn by the errors on them, copies of their targets."""
        table, packed = fit.hypothesis.transitions, self._sample.packed
        wrong = self._sample.wrong(fit.hypothesis)[packed.order]
        blame = np.full(table.size, 1e-3)
        for edges in self._edges(table):
            blame += np.bincount(edges[wrong[: len(edges)]], minlength=table.size)
        for edge in self._rng.choice(table.size, count, p=blame / blame.sum()).tolist():
            table = np.vstack([table, table[table.flat[edge]]])
            table.flat[edge] = len(table) - 1
        return self.fit(table)

    def _edges(self, table: Ints) -> list[Ints]:
        """Return the transitions that the words take, laid out like their packed symbols."""
        states, taken = np.zeros(len(self._sample), dtype=np.intp), []
        for column in self._sample.packed.columns:
            taken.append(states[: len(column)] * table.shape[1] + column)
            states = table.ravel()[taken[-1]]
        return taken

    def _gains(self, hypothesis: Hypothesis) -> Ints:
        """Return [transitions + 1, states]: the words won by each redirection, the start's last.

        Each use of a transition is redirected alone, so it is exact for words that use it once.
        """
        table, size, packed = hypothesis.transitions, hypothesis.num_states, self._sample.packed
        # right[w, q]: word w would get its label if it read the rest of its symbols from state q.
        right = self._sample.labels[packed.order, None] == hypothesis.outputs
        rows, successors = np.arange(len(right))[:, None] * size, np.ascontiguousarray(table.T)
        totals = np.zeros((table.size + 1, size), dtype=np.intp)
        for column, edges in zip(packed.columns[::-1], self._edges(table)[::-1], strict=True):
            self._budget.tick()
            order = np.argsort(edges.astype(np.min_scalar_type(table.size)), kind="stable")
            firsts = np.flatnonzero(np.diff(edges[order], prepend=-1))
            totals[edges[order[firsts]]] += np.add.reduceat(right[order], firsts, dtype=np.int32)
            right[: len(column)] = right.take(successors[column] + rows[: len(column)])
        totals[-1] = right.sum(axis=0)
        current: Ints = np.take_along_axis(totals, np.append(table.ravel(), 0)[:, None], axis=1)
        return totals - current


def _without(table: Ints, removed: list[int], preference: NDArray[np.float64]) -> Ints:
    """Drop states; whatever led to one, the start included, goes to the survivor it prefers."""
    kept = np.setdiff1d(np.arange(len(table)), removed)
    targets = np.append(table.ravel(), 0)
    lost = np.isin(targets, removed)
    targets[lost] = kept[preference[lost][:, kept].argmax(axis=1)]
    kept = np.append(targets[-1], kept[kept != targets[-1]])
    number = np.zeros(len(table), dtype=np.intp)
    number[kept] = np.arange(len(kept))
    return np.asarray(number[targets[:-1].reshape(table.shape)[kept]])
