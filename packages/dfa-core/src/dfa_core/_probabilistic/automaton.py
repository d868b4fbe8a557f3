"""Probabilistic deterministic finite automata."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike

from .._algorithms.minimize import minimal_table
from .._algorithms.search import breadth_first, distances_to
from .._dfa import DFA
from .._errors import AutomatonError, generator, state_number, whole_number
from .._limits import SYMBOLS_RETURNED
from .._pictures.diagram import Diagram, Edge
from .._table import Table
from .._types import Ints, Mask, Seed, Word, WordLike
from .._words import decode, encode_batch, sorted_columns, word_list
from .distributions import Floats, check_distributions, fraction, leaders
from .walks import random_walks, walk_weights

_RARE = 0.01  # what `hide_dead` leaves out of a picture


@final
class ProbabilisticAutomaton(Table):
    """An immutable deterministic automaton with a next-symbol distribution in each state.

    It may be unable to end a word; `sample` then needs a `max_length`.

    Args:
        alphabet: Distinct non-empty strings.
        transitions: Integers [state, symbol], each the number of a state.
        probabilities: Numbers [state, symbol + 1], in the alphabet's order with the end of the
            word last. A row must sum to 1 within 0.0001, and is then scaled to sum to 1.
        start: The start state.

    Raises:
        AutomatonError: A table has the wrong shape, or a row is no distribution.
    """

    def __init__(
        self,
        alphabet: Iterable[str],
        transitions: ArrayLike,
        probabilities: ArrayLike,
        start: int = 0,
    ) -> None:
        super().__init__(alphabet, transitions)
        self._start = state_number(start, "start", self.num_states)
        self._rows = check_distributions(probabilities, *self._table.shape)

    @property
    def start(self) -> int:
        """The start state."""
        return self._start

    @property
    def probabilities(self) -> Floats:
        """The read-only float64 table [state, symbol + 1], with the end of the word last."""
        return self._rows

    def path(self, word: WordLike) -> list[int]:
        """The `len(word) + 1` states that a word visits. Raises on a foreign symbol."""
        return self._path(word, self._start)

    def next_probabilities(self, words: Iterable[WordLike]) -> Floats:
        """What follows each word, as an array [words, symbol + 1]. Raises on a foreign symbol."""
        return self._rows[self._walk(words, self._rows)[1]]

    def log_probabilities(self, words: Iterable[WordLike], *, end: bool = True) -> Floats:
        """The natural logarithm of each word's probability; -inf for an impossible word.

        With `end=False` it is the probability that a word begins with the given one.
        """
        with np.errstate(divide="ignore"):
            logs = np.log(self._rows)
        totals, states = self._walk(words, logs)
        return totals + logs[states, -1] if end else totals

    def sample(self, count: int, seed: Seed = 0, *, max_length: int | None = None) -> list[Word]:
        """Draw independent words. One that reaches `max_length` symbols is cut off there.

        Raises:
            AutomatonError: There is no `max_length` and a word might never end, or the words have
                more than 50,000,000 symbols in all.
        """
        count = whole_number(count, "count")
        SYMBOLS_RETURNED.check(count, "The sample")
        if max_length is None:
            self._require_ending()
        longest = math.inf if max_length is None else whole_number(max_length, "max_length")
        walks = random_walks(self._table, self._rows, self._start, count, longest, generator(seed))
        return [decode(walk, self._alphabet) for walk in walks]

    def support(self, threshold: float = 0.0, *, end: bool = True) -> DFA:
        """The minimal DFA of the words whose every step, and end, is likelier than `threshold`.

        With `end=False` the end is not looked at, so it accepts the possible beginnings of words.
        """
        likely, dead = self._rows > fraction(threshold, "threshold"), self.num_states
        table = np.full((dead + 1, len(self._alphabet)), dead)
        table[:dead] = np.where(likely[:, :-1], self._table, dead)
        accepting = np.flatnonzero(likely[:, -1]) if end else np.arange(dead)
        return DFA(self._alphabet, table, accepting, self._start).minimize()

    def minimize(self, tolerance: float = 1e-12) -> ProbabilisticAutomaton:
        """Merge equivalent states, and drop those that no possible word reaches.

        After any possible word, the next-symbol distribution moves by a total variation of at most
        `tolerance`, and keeps its zeros. Impossible symbols lead to the start. States are numbered
        breadth first from 0, taking symbols in sorted order.

        The time is about linear in the size. To keep it so, each distribution is compared with a
        bounded number of others, so a wide tolerance may leave some near ones apart in an automaton
        with hundreds of states or more.
        """
        rows = leaders(self._rows, fraction(tolerance, "tolerance"))
        table = np.where(self._rows[:, :-1] > 0, self._table, self._start)
        table, origins = minimal_table(table, rows, self._start, sorted_columns(self._alphabet))
        return ProbabilisticAutomaton(self._alphabet, table, self._rows[rows[origins]])

    def _walk(self, words: Iterable[WordLike], weights: Floats) -> tuple[Floats, Ints]:
        encoded = encode_batch(word_list(words), self._columns)
        return walk_weights(self._table, weights[:, :-1], self._start, *encoded)

    def _along(self, kept: Mask) -> Ints:
        """The table in which a transition that is not kept stays where it is."""
        return np.where(kept[:, :-1], self._table, np.arange(self.num_states)[:, None])

    def _require_ending(self) -> None:
        table = self._along(self._rows > 0)
        reached = breadth_first(table, self._start).order
        stuck = reached[distances_to(table, np.flatnonzero(self._rows[:, -1]))[reached] < 0]
        if len(stuck):
            raise AutomatonError(
                f"A word that reaches state {stuck[0]} can never end. Give max_length, the length "
                "at which to cut words off."
            )

    def _diagram(self, hide_dead: bool) -> Diagram:
        shown, states = self._rows > 0, list(range(self.num_states))
        if hide_dead:
            shown = self._rows >= np.minimum(_RARE, self._rows.max(axis=1, keepdims=True))
            states = sorted(breadth_first(self._along(shown), self._start).order.tolist())
        edges = (
            (state, self._alphabet[column], int(self._table[state, column]))
            for state in states
            for column in np.argsort(-self._rows[state, :-1], kind="stable").tolist()
            if shown[state, column]
        )
        ending = set(np.flatnonzero(shown[:, -1]).tolist())
        return Diagram(states, edges, [self._start], ending, chance=self._chance)

    def _chance(self, state: int, symbol: str | None) -> float:
        return float(self._rows[state, -1 if symbol is None else self._columns[symbol]])

    def _edges_taken(self, word: WordLike) -> set[Edge]:
        return self._edges_from(self._start, word)

    def _identity(self) -> Hashable:
        columns = [*sorted_columns(self._alphabet), -1]
        return super()._identity(), self._rows[:, columns].tobytes(), self._start

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._alphabet, self._table, self._rows, self._start)

    def __repr__(self) -> str:
        return f"<ProbabilisticAutomaton: {self.num_states} states, {len(self._alphabet)} symbols>"
