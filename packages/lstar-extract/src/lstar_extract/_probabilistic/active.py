"""Running the active learner: exactly where the model's answers repeat, else within tolerances."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from .._base.codes import Code, Ints
from .._teacher.budget import BudgetSpent
from .._teacher.distributions import PrefixOracle
from .discrimination import Learner, TooManyStates
from .machine import Machine
from .prefix_tree import PrefixTree
from .ranking import EXACT

_MOST_EXACT_STATES = 2000
_MOST_TOLERANT_STATES = 128
_TOLERANCES = (0.2, 0.1, 0.05, 0.02)
_FLOOR = 0.02
_CHECKED_STEPS = 3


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


def learn_exactly(
    oracle: PrefixOracle, tree: PrefixTree, rng: np.random.Generator
) -> Iterator[Found]:
    """Yield the hypothesis, also if the budget or the limit on states ends the learning."""
    learner, exact = Learner(oracle, EXACT / 2, 0.0, _MOST_EXACT_STATES), False
    with suppress(TooManyStates, BudgetSpent):
        while not exact:
            _converge(learner, tree)
            exact = True  # so far, and for good if the budget has no room for the check
            exact = not learner.refine(_beyond(oracle, learner.transitions(), rng))
    yield Found(learner.machine(), exact)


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


def _beyond(oracle: PrefixOracle, words: list[Code], rng: np.random.Generator) -> PrefixTree:
    """A few uniformly drawn possible steps past each transition, which samples may seldom take."""
    for _ in range(_CHECKED_STEPS):
        possible = oracle.ask(words)[:, :-1] > 0
        symbols: Ints = (possible * rng.random(possible.shape)).argmax(axis=1)
        steps = zip(words, symbols.tolist(), possible.sum(axis=1).tolist(), strict=True)
        words = [word + chr(symbol) for word, symbol, goes_on in steps if goes_on]
    oracle.ask(words)
    return PrefixTree(oracle, [], np.flatnonzero(oracle.seen))
