"""Language modelling: predict the next symbol, or the end, of words from one known automaton."""

import string
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from dfa_core import AutomatonError, ProbabilisticAutomaton, Word, load
from dfa_experiments._api.task import Task
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._tasks.family import Drawing, Family

_DRAWS = 2000


@dataclass(frozen=True)
class Sentences:
    """Symbol i is token i and class i. The last token starts a word, and the last class ends it."""

    tokens: NDArray[np.int64]
    lengths: NDArray[np.int64]
    positions: NDArray[np.int64]
    targets: NDArray[Any]


class LanguageModelOptions(Family):
    """The `task.*` settings.

    Attributes:
        source: A file that holds a probabilistic automaton. Without one, it is drawn at random.
        states: The states of a drawn automaton, which is minimal.
        symbols: The size of its alphabet.
        branching: The symbols that are possible in each state.
        distributions: How many next-symbol distributions its states share; None for one each.
        length: The most symbols of a word. A longer one is cut off.
    """

    pattern = listed = "language-model"

    source: str | None = None
    states: int = Field(6, ge=1, le=1000, strict=True)
    symbols: int = Field(4, ge=1, le=26, strict=True)
    branching: int = Field(2, ge=1, strict=True)
    distributions: int | None = Field(None, ge=1, strict=True)
    length: int = Field(40, ge=1, strict=True)

    def tokens(self, name: str, drawing: Drawing) -> int:
        sizes = drawing.sizes
        return (self.length + 1) * (2 * sum(sizes) + self.symbols * sum(sizes[1:]))

    def task(self, name: str, drawing: Drawing) -> Task:
        """Training sees only words. Validation and test hold the true distributions.

        The task's `data` is the automaton.
        """
        rng, sizes = np.random.default_rng(drawing.seed), drawing.sizes
        truth = self._drawn(rng) if self.source is None else _loaded(self.source)
        train, validation, test = (truth.sample(n, rng, max_length=self.length + 1) for n in sizes)
        return Task(
            vocab_size=len(truth.alphabet) + 1,
            num_classes=len(truth.alphabet) + 1,
            train=self._sentences(truth, train, exact=False),
            validation=self._sentences(truth, validation, exact=True),
            tests={"": self._sentences(truth, test, exact=True)},
            data=truth,
        )

    def _drawn(self, rng: np.random.Generator) -> ProbabilisticAutomaton:
        """Every third distribution can end a word, and no possible step is rare."""
        kinds, alphabet = self.distributions or self.states, string.ascii_lowercase[: self.symbols]
        for _ in range(_DRAWS):
            possible = rng.random((kinds, self.symbols)).argsort(axis=1) < self.branching
            rows = possible * rng.uniform(1, 3, possible.shape)
            ends = np.where(np.arange(kinds) % 3 == 0, rng.uniform(0.1, 0.3, kinds), 0)[:, None]
            rows = np.hstack([(1 - ends) * rows / rows.sum(axis=1, keepdims=True), ends])
            rows = rows[rng.permutation(self.states) % kinds]
            table = rng.integers(self.states, size=(self.states, self.symbols))
            # Each state is entered from an earlier one, so that all can be reached.
            free = [(0, symbol) for symbol in np.flatnonzero(rows[0, :-1])]
            for state in range(1, self.states):
                table[free.pop(rng.integers(len(free)))] = state
                free += [(state, symbol) for symbol in np.flatnonzero(rows[state, :-1])]
            drawn = ProbabilisticAutomaton(alphabet, table, rows).minimize()
            if drawn.num_states == self.states:
                return drawn
        raise ExperimentError(
            f"no automaton of {self.states} states that all differ was found. Raise "
            "task.distributions or task.branching."
        )

    def _sentences(
        self, truth: ProbabilisticAutomaton, words: list[Word], *, exact: bool
    ) -> Sentences:
        mark, width = len(truth.alphabet), self.length + 1
        number = {symbol: place for place, symbol in enumerate(truth.alphabet)}
        marked = np.full((len(words), width + 1), mark)
        for row, word in zip(marked, words, strict=True):
            row[1 : len(word) + 1] = [number[symbol] for symbol in word]
        lengths = np.minimum([len(word) + 1 for word in words], width)
        scored = np.arange(width) < lengths[:, None]
        targets: NDArray[Any] = np.where(scored, marked[:, 1:], -1)
        if exact:
            states = np.full((len(words), width), truth.start)
            for at in range(1, width):
                states[:, at] = truth.transitions[states[:, at - 1], marked[:, at] % mark]
            targets = (truth.probabilities[states] * scored[..., None]).astype(np.float32)
        return Sentences(marked[:, :-1], lengths, np.where(scored, np.arange(width), -1), targets)


def _loaded(path: str) -> ProbabilisticAutomaton:
    try:
        automaton = load(path)
    except AutomatonError as error:
        raise ExperimentError(f"task.source cannot be read: {error}") from error
    if not isinstance(automaton, ProbabilisticAutomaton):
        raise ExperimentError(
            f"task.source={path} holds a {type(automaton).__name__}, which has no probabilities. "
            "Give a file that dfa_core.save wrote for a ProbabilisticAutomaton."
        )
    return automaton
