"""Running the active learner: exactly where the model's answers repeat, else within tolerances."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from .._base.codes import Code, Ints
from .._course import shares
from .._teacher.budget import BudgetSpent
from .._teacher.distributions import PrefixOracle
from .discrimination import Learner, TooManyStates
from .prefix_tree import Machine, PrefixTree
from .ranking import EXACT

_MOST_EXACT_STATES = 2000
_MOST_TOLERANT_STATES = 128
_TOLERANCES = (0.2, 0.1, 0.05, 0.02)
_FLOOR = 0.02
_FEWEST_STEPS, _MOST_STEPS = 3, 30


@dataclass(frozen=True)
class Found:
    """A hypothesis. It is `exact` if no prefix that learning has seen contradicts it."""

    machine: Machine
    exact: bool


def repeats_itself(tree: PrefixTree) -> bool:
    """Whether nearly every prefix has the very distribution of another, as in an automaton."""
    marks = np.sort(tree.rows @ np.sqrt(np.arange(tree.rows.shape[1]) / tree.rows.shape[1]))
    kinds = 1 + np.count_nonzero(np.diff(marks) > 1e-7)
    return bool(kinds <= min(max(len(marks) / 4, 30), _MOST_EXACT_STATES))


def widen(oracle: PrefixOracle, tree: PrefixTree, rng: np.random.Generator, queries: int) -> None:
    """Ask more prefixes, no longer than the tree's, where it has too few to show any repeats."""
    steps = int(np.clip(tree.depths.max(), _FEWEST_STEPS, _MOST_STEPS))
    _wander(oracle, [""] * (queries // steps), steps, rng)


def learn_exactly(
    oracle: PrefixOracle, tree: PrefixTree, rng: np.random.Generator, check: int
) -> Found:
    """Return the hypothesis, also if the budget or the limit on states ends the learning.

    Each check walks on past every transition, which samples may seldom take. It costs about
    `check` queries, or what the shortest walks do.
    """
    learner, exact = Learner(oracle, EXACT / 2, 0.0, _MOST_EXACT_STATES), False
    with suppress(TooManyStates, BudgetSpent):
        _converge(learner, tree)
        while not exact:
            size, starts = len(learner.access), learner.transitions()
            each = check // max(len(starts), 1)
            steps = int(np.clip(each, _FEWEST_STEPS, _MOST_STEPS))
            with oracle.budget.share(**shares.WALKS):
                _wander(oracle, starts * max(each // steps, 1), steps, rng)
            _converge(learner, PrefixTree(oracle, [], np.flatnonzero(oracle.seen)))
            exact = len(learner.access) == size
    return Found(learner.machine(), exact)


def learn_roughly(oracle: PrefixOracle, tree: PrefixTree) -> Iterator[Found]:
    """Yield a hypothesis for each tolerance, until one needs too many states."""
    for tolerance in _TOLERANCES:
        learner = Learner(oracle, tolerance, _FLOOR, _MOST_TOLERANT_STATES)
        try:
            _converge(learner, tree)
        except (TooManyStates, BudgetSpent):
            yield Found(learner.machine(), exact=False)
            return
        yield Found(learner.machine(), exact=False)


def _converge(learner: Learner, tree: PrefixTree) -> None:
    learner.close()
    while learner.refine(tree):
        learner.close()


def _wander(oracle: PrefixOracle, words: list[Code], steps: int, rng: np.random.Generator) -> None:
    """Ask uniformly drawn possible steps past each word, as far as the budget allows."""
    with suppress(BudgetSpent):
        for _ in range(steps):
            possible = oracle.ask(words)[:, :-1] > 0
            symbols: Ints = (possible * rng.random(possible.shape)).argmax(axis=1)
            taken = zip(words, symbols.tolist(), possible.sum(axis=1).tolist(), strict=True)
            words = [word + chr(symbol) for word, symbol, goes_on in taken if goes_on]
        oracle.ask(words)
