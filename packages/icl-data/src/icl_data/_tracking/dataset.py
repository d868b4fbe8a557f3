"""Words with a machine's output after every prefix, as the arrays that a trainer reads."""

from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dfa_core import Label, MooreMachine, Word
from icl_data._errors import DataError, checked_count
from icl_data._splits import check_numbers, item_of, selected_rows, stream
from icl_data._tracking.machines import MachineLike, tracking_machine


class TrackingSet:
    """N words of L symbols, from `tracking_words` or `load`. A torch DataLoader takes it as it is.

    Symbol i of the machine's alphabet is token i. The token `start` comes before every word, so
    column t stands for the prefix of t symbols, and a prefix is a word like any other.

    Attributes:
        machine: The minimal Moore machine.
        classes: Its outputs other than None, in the order of their class numbers.
        shortest: The shortest prefix that is scored.
        tokens: int64 [N, L + 1].
        lengths: int64 [N], all L + 1.
        positions: int64 [N, L + 1]: each column's own number, or -1 where nothing is scored.
        targets: int64 [N, L + 1]: the class of the output there. It is -1 for a prefix that is
            shorter than `shortest`, or whose output is None.
    """

    def __init__(self, machine: MooreMachine, symbols: NDArray[Any], shortest: int = 0) -> None:
        self.machine, self.shortest, self.start = machine, shortest, len(machine.alphabet)
        self.classes: tuple[Label, ...] = tuple(
            dict.fromkeys(label for label in machine.labels if label is not None)
        )
        number = {label: index for index, label in enumerate(self.classes)}
        outputs = np.array([number.get(label, -1) for label in machine.labels], np.int64)
        self.tokens: NDArray[np.int64] = np.pad(
            symbols.astype(np.int64), ((0, 0), (1, 0)), constant_values=self.start
        )
        self.lengths: NDArray[np.int64] = np.full(len(symbols), self.tokens.shape[1], np.int64)
        states = np.full(self.tokens.shape, machine.start, np.int64)
        for column, symbol in enumerate(symbols.T):
            states[:, column + 1] = machine.transitions[states[:, column], symbol]
        self.targets: NDArray[np.int64] = outputs[states]
        self.targets[:, :shortest] = -1
        self.positions: NDArray[np.int64] = np.where(
            self.targets < 0, -1, np.arange(self.tokens.shape[1])
        )

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, index: SupportsIndex) -> dict[str, NDArray[np.int64]]:
        """One row of `tokens`, `lengths`, `positions` and `targets`, under those names."""
        return item_of(self, index)

    def __repr__(self) -> str:
        return f"<TrackingSet of {len(self)} words of {self.tokens.shape[1] - 1} symbols>"

    @property
    def words(self) -> list[Word]:
        """The words, in the machine's symbols."""
        alphabet = self.machine.alphabet
        return [tuple(alphabet[token] for token in row) for row in self.tokens[:, 1:].tolist()]

    def subset(self, rows: slice | ArrayLike) -> "TrackingSet":
        """The words that a slice, a list of row numbers or a Boolean mask [N] selects."""
        symbols = self.tokens[selected_rows(rows, len(self)), 1:]
        return TrackingSet(self.machine, symbols, self.shortest)


def tracking_words(
    source: MachineLike, count: int, length: int, *, shortest: int = 0, seed: int = 0
) -> TrackingSet:
    """Draw independent words of one length, with the output after each prefix as its target.

    Symbols are uniform, except that they would soon trap nearly every word in an absorbing state.
    So each word avoids such states up to a random point, which for half of the words lies past
    their end. An absorbing state with the output None marks malformed words, and is always avoided.

    Args:
        source: Anything that `tracking_machine` takes.
        shortest: The shortest prefix to score.

    Raises:
        DataError: A setting is invalid, or the machine has no symbol or no output.
    """
    machine = tracking_machine(source)
    count, length = checked_count("count", count, 1), checked_count("length", length, 1)
    if checked_count("shortest", shortest) > length:
        raise DataError(f"shortest is {shortest}, but the words have only {length} symbols.")
    if not machine.alphabet or all(label is None for label in machine.labels):
        raise DataError("A machine to track needs a symbol, and an output other than None.")
    check_numbers(count, 3 * length, "Ask for fewer or shorter words.")

    table = np.asarray(machine.transitions)
    absorbing = (table == np.arange(len(table))[:, None]).all(axis=1)
    malformed = absorbing & np.array([label is None for label in machine.labels])
    barred = np.stack([malformed[table], absorbing[table]])  # [careful, state, symbol]
    barred[1] = np.where(barred[1].all(axis=1, keepdims=True), barred[0], barred[1])
    barred &= ~barred.all(axis=2, keepdims=True)
    open_first, choices = np.argsort(barred, axis=2, kind="stable"), (~barred).sum(axis=2)

    rng = stream(seed, "tracking")
    until, state = rng.integers(2 * length, size=count), np.full(count, machine.start)
    symbols = np.empty((count, length), np.int64)
    for column in range(length):
        careful = (column < until).astype(np.intp)
        symbols[:, column] = open_first[careful, state, rng.integers(choices[careful, state])]
        state = table[state, symbols[:, column]]
    return TrackingSet(machine, symbols, int(shortest))
