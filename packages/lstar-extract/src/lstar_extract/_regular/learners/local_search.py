"""Fitting an automaton of a given size to labelled words, by changing one transition at a time.

Outputs are never searched: each state takes the commonest label of the words that end in it (Lucas
and Reynolds). A transition's rivals are the states that behave most like its target.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.codes import Ints, flatten
from ..._base.hypothesis import Hypothesis
from ..._base.sample import Sample
from ..._teacher.budget import Budget
from . import rerouting
from .rerouting import EVICT, POLISH, PRICE, Int32s, Routes

_RIVALS = 32
_HEIRS = 16
_SUFFIXES = 96
_PRICED_WORDS = 256
_EDGES_A_TICK = 128
_EXACT_REMOVALS = 4
# Below this size a step removes one state, and tries several in earnest.
_SINGLE_STEPS_BELOW = 16
# A race first drops targets after this many words, or more where transitions are few.
_LEAST_CULL = 16
_WORDS_BEFORE_CULLS = 8000
# In a larger automaton, a gain of one word is more often luck than not.
_TRUSTING_SIZE = 64
_TRAFFIC_PRICE = 0.05


class Fit(NamedTuple):
    hypothesis: Hypothesis
    errors: int

    @property
    def size(self) -> int:
        return self.hypothesis.num_states


class LocalSearch:
    """Moves from one fit to the next. It remembers the routes of the latest."""

    def __init__(self, sample: Sample, budget: Budget, rng: np.random.Generator) -> None:
        self._budget, self._rng = budget, rng
        # A race stops early, so a transition's first words must be a fair draw.
        order = rng.permutation(len(sample))
        symbols, bounds = flatten([sample.codes[index] for index in order.tolist()])
        self._words = symbols.astype(np.int32), bounds.astype(np.int32)
        self._labels = sample.labels[order].astype(np.int32)
        self._uses = np.empty((2 * (len(symbols) + len(sample)) + 1, 4), np.int32)
        self._latest: tuple[Hypothesis, Routes] | None = None

    def fit(self, hypothesis: Hypothesis) -> Fit:
        """Give a hypothesis its best outputs. A tie leaves a state the output that it has."""
        self._budget.tick()
        routes, labels = self._routes(hypothesis), self._labels
        size, width = hypothesis.num_states, 1 + max(labels.max(initial=0), routes.outputs.max())
        counts = np.bincount(routes.ends * np.intp(width) + labels, minlength=size * width)
        votes = 2 * counts.reshape(size, width)
        votes[np.arange(size), hypothesis.outputs] += 1
        routes.outputs[:] = outputs = votes.argmax(axis=1)
        fitted = Hypothesis(hypothesis.transitions, outputs)
        self._latest = fitted, routes
        return Fit(fitted, int(np.count_nonzero(outputs[routes.ends] != labels)))

    def polish(self, fit: Fit, passes: int) -> Fit:
        """Redirect transitions while that lowers the errors."""
        for _ in range(passes):
            if not fit.errors or fit.size == 1:
                break
            routes = self._routes(fit.hypothesis)
            _, blame = _tally(routes)
            margin = int(fit.size > _TRUSTING_SIZE)
            edges = np.argsort(-blame, kind="stable")[: np.count_nonzero(blame > margin)]
            rivals = self._alike(fit.hypothesis, _RIVALS, strangers=_RIVALS // 4)
            self._reroute(routes, edges, rivals[routes.targets[edges]], POLISH, margin)
            before, fit = fit.errors, self._settled(routes, np.ones(fit.size, bool))
            if fit.errors >= 0.995 * before:
                break
        return fit

    def shrink(self, fit: Fit, size: int) -> Fit:
        """Remove the states that others replace best, down towards `size` states."""
        routes = self._routes(fit.hypothesis)
        traffic, _ = _tally(routes)
        heirs = self._alike(fit.hypothesis, _HEIRS)
        used = np.flatnonzero(traffic)
        targets = routes.targets[used]
        gains = self._reroute(routes, used, heirs[targets], PRICE)
        # The best of several heirs looks better than it is, so traffic has a price of its own.
        losses = np.maximum(-gains, 0) * traffic[used] + _TRAFFIC_PRICE * np.sqrt(traffic[used])
        ranked = np.argsort(np.bincount(targets, losses, fit.size), kind="stable").tolist()
        if fit.size < _SINGLE_STEPS_BELOW:
            trials = (self._without(fit, [q], heirs, traffic) for q in ranked[:_EXACT_REMOVALS])
            return min(trials, key=lambda trial: trial.errors)
        removed: set[int] = set()
        needed: set[int] = set()
        for state in ranked:
            if state not in needed and (heir := int(heirs[state, 0])) not in removed:
                removed.add(state)
                needed.add(heir)
            if len(removed) == fit.size - size:
                break
        return self._without(fit, sorted(removed), heirs, traffic)

    def grow(self, fit: Fit, count: int) -> Fit:
        """Give `count` transitions, drawn by the errors on them, copies of their targets."""
        table, outputs = fit.hypothesis.transitions, fit.hypothesis.outputs
        traffic, blame = (counts[:-1] for counts in _tally(self._routes(fit.hypothesis)))
        targets = table.ravel()
        arriving = np.bincount(targets, traffic, fit.size)
        arriving[0] += len(self._labels)
        # A copy that takes all of a state's traffic only replaces it.
        weights = blame * (1 - traffic / np.maximum(arriving[targets], 1)) + 1e-3
        edges = self._rng.choice(table.size, min(count, table.size), False, weights / weights.sum())
        copied, table = targets[edges], table.copy()
        table.flat[edges] = fit.size + np.arange(len(edges))
        rows = np.concatenate([np.arange(fit.size), copied])
        return self.fit(Hypothesis(table[rows], outputs[rows]))

    def _without(self, fit: Fit, removed: list[int], heirs: Int32s, traffic: Int32s) -> Fit:
        routes, kept = self._routes(fit.hypothesis), np.ones(fit.size, bool)
        kept[removed] = False
        first = heirs[np.arange(fit.size), kept[heirs].argmax(axis=1)]
        heirs = np.where(kept[heirs], heirs, first[:, None])
        edges = np.flatnonzero(~kept[routes.targets])
        edges = edges[np.argsort(-traffic[edges], kind="stable")]
        self._reroute(routes, edges, heirs[routes.targets[edges]], EVICT)
        return self._settled(routes, kept)

    def _reroute(
        self, routes: Routes, edges: Ints, rivals: Int32s, mode: int, margin: float = 0
    ) -> NDArray[np.float64]:
        if mode != PRICE:
            self._latest = None
        cull = max(_LEAST_CULL, _WORDS_BEFORE_CULLS // len(routes.targets))
        most = max(_PRICED_WORDS, 8 * cull) if mode == PRICE else len(self._labels)
        gains = np.zeros(len(edges))
        for first in range(0, len(edges), _EDGES_A_TICK):
            self._budget.tick()
            part = slice(first, first + _EDGES_A_TICK)
            gains[part] = rerouting.reroute(
                routes, edges[part].astype(np.int32), rivals[part], cull, most, mode, float(margin)
            )
        return gains

    def _settled(self, routes: Routes, kept: NDArray[np.bool_]) -> Fit:
        """Return the automaton of the kept states, with its start state first."""
        order = np.flatnonzero(kept)
        order = order[np.argsort(order != routes.targets[-1], kind="stable")]
        numbers = np.zeros(len(kept), np.intp)
        numbers[order] = np.arange(len(order))
        table = numbers[routes.targets[:-1].reshape(len(kept), -1)[order]]
        return self.fit(Hypothesis(table, routes.outputs[order].astype(np.intp)))

    def _routes(self, hypothesis: Hypothesis) -> Routes:
        if self._latest is None or self._latest[0] is not hypothesis:
            count, targets = len(self._labels), np.append(hypothesis.transitions, 0)
            routes = Routes(
                hypothesis.num_symbols,
                *self._words,
                self._labels,
                targets=targets.astype(np.int32),
                outputs=hypothesis.outputs.astype(np.int32),
                ends=np.empty(count, np.int32),
                uses=self._uses,
                heads=np.empty(len(targets), np.int32),
                routes=np.empty(count + 1, np.int32),
            )
            rerouting.trace_all(routes)
            self._latest = hypothesis, routes
        return self._latest[1]

    def _alike(self, hypothesis: Hypothesis, count: int, strangers: int = 0) -> Int32s:
        """Return [states, count]: the states that label the words' endings most as each does.

        The last `strangers` of them are drawn at random, unless every state has a place.
        """
        size, (symbols, bounds) = hypothesis.num_states, self._words
        columns = np.ascontiguousarray(hypothesis.transitions.T)
        reached = [np.arange(size)]
        for word in self._rng.integers(len(bounds) - 1, size=_SUFFIXES * bool(len(symbols))):
            start, end = bounds[word : word + 2]
            states = reached[0]
            for symbol in symbols[self._rng.integers(start, end + 1) : end].tolist():
                states = columns[symbol][states]
            reached.append(states)
        labels = hypothesis.outputs[np.stack(reached, axis=1)]
        marks = np.hstack([labels == label for label in np.unique(labels)]).astype(np.float32)
        count = min(count, size - 1)
        nearest = np.empty((size, count), np.int32)
        for first in range(0, size, 512):
            self._budget.tick()
            # Whole numbers, so no rounding decides; the index breaks ties.
            keys = np.arange(size) - (marks[first : first + 512] @ marks.T).astype(np.intp) * size
            np.fill_diagonal(keys[:, first:], size)
            best = np.sort(np.partition(keys, count - 1, axis=1)[:, :count], axis=1)
            nearest[first : first + 512] = best % size
        if strangers and count < size - 1:
            nearest[:, -strangers:] = self._rng.integers(size, size=(size, strangers))
        return nearest


def _tally(routes: Routes) -> tuple[Int32s, Int32s]:
    """Return the words that take each transition, and the mislabelled among them."""
    traffic, blame = np.zeros((2, len(routes.targets)), np.int32)
    rerouting.tally(routes, traffic, blame)
    return traffic, blame
