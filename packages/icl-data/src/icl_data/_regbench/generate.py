"""Automata and prompts by RegBench's published rules."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from icl_data._regbench.dataset import (
    LETTERS,
    PAD,
    SEPARATOR,
    RegBenchSet,
    RegBenchSplits,
    as_automaton,
)
from icl_data._splits import check_numbers, checked_sizes, stream

_STATES = (4, 12)
_LETTERS_USED = (4, len(LETTERS))
_EDGES = (1, 3)
_STRINGS = (10, 19)
_STRING_LENGTH = (1, 49)
_LONGEST = _STRINGS[1] * (_STRING_LENGTH[1] + 1)
_DIE = 6  # every number of edges divides it


def make_regbench(*, sizes: Sequence[int] = (2500, 500, 500), seed: int = 0) -> RegBenchSplits:
    """Draw training, validation and test prompts, each from an automaton of its own.

    An automaton has 4 to 12 states and uses 4 to 18 of the 18 letters. A state has 1 to 3 edges,
    with distinct letters and distinct targets other than itself. The automaton is then minimised.
    A prompt has 10 to 19 strings of 1 to 49 letters, each a uniform walk from the start.

    The test prompts depend on the seed alone, and a smaller test set is the start of a larger one.

    Args:
        sizes: The prompts in each split. Some may be 0.

    Raises:
        DataError: A size or the seed is invalid.
    """
    sizes = checked_sizes(sizes)
    check_numbers(sum(sizes), 3 * _LONGEST, "Ask for fewer.")
    taken: set[bytes] = set()
    test, validation, train = (
        _prompts(sizes[split], taken, stream(seed, "regbench", split)) for split in (2, 1, 0)
    )
    return RegBenchSplits(train, validation, test)


def _prompts(count: int, taken: set[bytes], rng: np.random.Generator) -> RegBenchSet:
    tables = np.empty((count, _STATES[1], len(LETTERS)), np.int8)
    # A row first holds a throw of the die in place of each letter.
    tokens = np.full((count, _LONGEST), PAD, np.int8)
    for table, row in zip(tables, tokens, strict=True):
        while (drawn := _minimal(_table(rng))).tobytes() in taken:
            pass
        taken.add(drawn.tobytes())
        table[:] = drawn
        strings = rng.integers(*_STRINGS, endpoint=True)
        ends = np.cumsum(rng.integers(*_STRING_LENGTH, strings, endpoint=True) + 1) - 1
        row[: ends[-1]] = rng.integers(_DIE, size=ends[-1])
        row[ends[:-1]] = SEPARATOR

    legal_first = np.argsort(tables < 0, axis=2, kind="stable")[..., : _EDGES[1]]
    edges, rows, state = (tables >= 0).sum(axis=2), np.arange(count), np.zeros(count, np.int8)
    for column in tokens.T:
        letter = legal_first[rows, state, column % edges[rows, state]]
        walking = column < SEPARATOR
        column[walking] = letter[walking]
        state = tables[rows, state, letter] * walking
    return RegBenchSet(tables, tokens)


def _table(rng: np.random.Generator) -> NDArray[np.int8]:
    size, used = (rng.integers(*bounds, endpoint=True) for bounds in (_STATES, _LETTERS_USED))
    states, most = np.arange(size)[:, None], _EDGES[1]
    letters = rng.permutation(len(LETTERS))[rng.random((size, used)).argsort()[:, :most]]
    targets = (states + 1 + rng.random((size, size - 1)).argsort()[:, :most]) % size
    kept = np.arange(most) < rng.integers(*_EDGES, (size, 1), endpoint=True)
    table = np.full((size, len(LETTERS)), -1, np.int8)
    table[states, letters] = np.where(kept, targets, -1)
    return table


def _minimal(table: NDArray[np.int8]) -> NDArray[np.int8]:
    """Canonical, and padded to the most states."""
    automaton = as_automaton(table).minimize()
    padded = np.full((_STATES[1], len(LETTERS)), -1, np.int8)
    legal = automaton.probabilities[:, :-1] > 0
    padded[: automaton.num_states] = np.where(legal, automaton.transitions, -1)
    return padded
