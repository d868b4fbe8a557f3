"""RegBench prompts as the arrays that a trainer reads, beside the automata behind them."""

import operator
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dfa_core import ProbabilisticAutomaton, Word
from icl_data._errors import DataError
from icl_data._splits import item_of, selected_rows

LETTERS = tuple(ascii_lowercase[:18])
SEPARATOR, PAD = len(LETTERS), len(LETTERS) + 1


class RegBenchSet:
    """N prompts, from `make_regbench` or `load`. A torch DataLoader takes it as it is.

    Letter i of `class_names` is token i and class i. The tokens `separator` and `pad` follow.

    Attributes:
        tokens: int64 [N, T], strings joined by `separator` and right-padded with `pad`.
        lengths: int64 [N], the tokens before the padding.
        positions: int64 [N, Q], the columns that a letter follows, padded with -1.
        targets: int64 [N, Q], those letters. After `with_distributions`, float32 [N, Q, 18].
        tables: int8 [N, states, 18], each prompt's automaton. It starts in state 0, and -1 stands
            for a letter that a state lacks.
        states: int8 [N, Q], the hidden state at each position, padded with -1.
    """

    separator = SEPARATOR
    pad = PAD
    class_names = LETTERS
    token_names = (*LETTERS, "|", "PAD")

    def __init__(
        self, tables: NDArray[Any], tokens: NDArray[Any], *, distributions: bool = False
    ) -> None:
        self.tables: NDArray[np.int8] = tables.astype(np.int8)
        self.lengths: NDArray[np.int64] = (tokens != PAD).sum(axis=1, dtype=np.int64)
        self.tokens: NDArray[np.int64] = tokens[:, : self.lengths.max(initial=0)].astype(np.int64)
        asked = self.tokens[:, 1:] < SEPARATOR
        counts = asked.sum(axis=1)
        filled = np.arange(counts.max(initial=0)) < counts[:, None]
        self.positions: NDArray[np.int64] = np.full(filled.shape, -1, np.int64)
        self.positions[filled] = asked.nonzero()[1]
        self.states: NDArray[np.int8] = np.full(filled.shape, -1, np.int8)
        self.states[filled] = _states(self.tables, self.tokens)[:, :-1][asked]
        self.targets: NDArray[Any]
        if distributions:
            legal = (self.tables >= 0).astype(np.float32)
            shares = legal / np.maximum(legal.sum(axis=2, keepdims=True), 1)
            self.targets = shares[np.arange(len(self))[:, None], self.states] * filled[..., None]
        else:
            self.targets = np.full(filled.shape, -1, np.int64)
            self.targets[filled] = self.tokens[:, 1:][asked]

    def __len__(self) -> int:
        return len(self.tables)

    def __getitem__(self, index: SupportsIndex) -> dict[str, NDArray[Any]]:
        """One row of `tokens`, `lengths`, `positions` and `targets`, under those names."""
        return item_of(self, index)

    def __repr__(self) -> str:
        return f"<RegBenchSet of {len(self)} prompts>"

    def automaton(self, row: SupportsIndex) -> ProbabilisticAutomaton:
        """A prompt's minimal automaton, over all 18 letters.

        It never ends a word, since RegBench draws the lengths apart from the automaton.
        """
        return as_automaton(self.tables[operator.index(row)])

    def strings(self, row: SupportsIndex) -> list[Word]:
        """A prompt's strings."""
        tokens = self.tokens[operator.index(row)]
        text = "".join(self.token_names[token] for token in tokens[tokens != PAD])
        return [tuple(string) for string in text.split("|")]

    def with_distributions(self) -> "RegBenchSet":
        """The same prompts, whose targets are the true distributions of the next letter.

        Accuracy against these is the share of positions whose likeliest letter is legal, as the
        benchmark defines it. Its rules train on the letters alone.
        """
        return RegBenchSet(self.tables, self.tokens, distributions=True)

    def subset(self, rows: slice | ArrayLike) -> "RegBenchSet":
        """The prompts that a slice, a list of row numbers or a Boolean mask [N] selects."""
        chosen = selected_rows(rows, len(self))
        return RegBenchSet(
            self.tables[chosen], self.tokens[chosen], distributions=self.targets.ndim == 3
        )


@dataclass(frozen=True, eq=False)
class RegBenchSplits:
    """Three sets, in which no automaton occurs twice."""

    train: RegBenchSet
    validation: RegBenchSet
    test: RegBenchSet


def as_automaton(table: NDArray[Any]) -> ProbabilisticAutomaton:
    """From [states, letters] with -1 for a missing edge. Rows without any edge are padding."""
    table = table[(table >= 0).any(axis=1)]
    shares = np.zeros((len(table), len(LETTERS) + 1))
    shares[:, :-1] = (table >= 0) / (table >= 0).sum(axis=1, keepdims=True)
    return ProbabilisticAutomaton(LETTERS, np.maximum(table, 0), shares)


def _states(tables: NDArray[np.int8], tokens: NDArray[np.int64]) -> NDArray[np.int8]:
    """[N, T]: the state after each token."""
    steps = np.pad(tables, ((0, 0), (0, 0), (0, 2)))  # a separator or padding leads to the start
    states, rows = np.empty(tokens.shape, np.int8), np.arange(len(tokens))
    state = np.zeros(len(tokens), np.int8)
    for column, token in enumerate(tokens.T):
        state = states[:, column] = steps[rows, state, token]
    if (states < 0).any():
        raise DataError("a prompt has a letter that its automaton does not allow there.")
    return states
