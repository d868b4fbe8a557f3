"""The form that all the tasks share."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from dfa_core import MooreMachine
from icl_data._errors import DataError, checked_count
from icl_data._formal.dataset import BLANK, FormalSet, Integers, followed_by_blanks, moved_left
from icl_data._splits import check_numbers, stream

Rng: TypeAlias = np.random.Generator
Batch: TypeAlias = tuple[Integers, Integers]

BITS = ("0", "1")
END = "end"

_MOST_STATES = 100_000


def _commonest(data: FormalSet) -> Any:
    return np.bincount(data.targets[data.targets >= 0], minlength=1).argmax()


@dataclass(frozen=True, eq=False)
class FormalTask:
    """A way to draw inputs of any length with their answers. `formal_task` gives the built-in ones.

    Attributes:
        name: What messages call it.
        draw: From a NumPy generator, a count N and a length L to the inputs [N, L] and the answers
            [N, M]. Both hold places in `symbols` and `classes`, and -1 pads the answers.
        symbols: The inputs' alphabet.
        classes: The answers' alphabet.
        shortest: The least length of an input.
        step: The other lengths follow at this distance.
        inline: Whether the answers are [N, L], each due at its own column of the input or else -1.
            Otherwise the input is followed by one blank for each answer.
        choices: The number of classes among which chance guesses, if not all.
        baseline_name: What the trivial baseline does.
        guess: That baseline, from a set to classes that broadcast to its targets.
        build_machine: Makes `machine`.
    """

    name: str
    draw: Callable[[Rng, int, int], Batch]
    symbols: Sequence[str] = BITS
    classes: Sequence[str] = BITS
    _: KW_ONLY
    shortest: int = 1
    step: int = 1
    inline: bool = False
    choices: int | None = None
    baseline_name: str = "commonest answer"
    guess: Callable[[FormalSet], Any] = _commonest
    build_machine: Callable[[], MooreMachine] | None = None

    def __repr__(self) -> str:
        return f"<FormalTask {self.name}>"

    @property
    def chance(self) -> float:
        """The accuracy of a uniform guess."""
        return 1 / (self.choices or len(self.classes))

    @cached_property
    def machine(self) -> MooreMachine | None:
        """The minimal machine whose output is the answer that is due, if a finite one exists."""
        return self.build_machine() if self.build_machine else None

    def baseline(self, data: FormalSet) -> Integers:
        """The trivial baseline's classes, aligned with `data.targets`."""
        return np.where(data.targets >= 0, self.guess(data), -1)

    def sample(self, count: int, lengths: int | Iterable[int], *, seed: int = 0) -> FormalSet:
        """Draw independent rows, shared evenly among those of the lengths that the task has.

        Raises:
            DataError: A setting is invalid, or the task has no input of any of the lengths.
        """
        count, rng = checked_count("count", count, 1), stream(seed, f"formal {self.name}")
        given = lengths if isinstance(lengths, Iterable) else [lengths]
        asked = sorted({checked_count("A length", length) for length in given})
        usable = [n for n in asked if n >= self.shortest and (n - self.shortest) % self.step == 0]
        if not usable:
            first = ", ".join(str(self.shortest + self.step * k) for k in range(3))
            raise DataError(
                f"{self.name} has inputs of the lengths {first} and so on, and none of {lengths!r}."
            )
        check_numbers(count, 4 * usable[-1], "Ask for fewer or shorter inputs.")
        sizes = rng.permutation(np.resize(rng.permutation(usable), count))
        groups = {int(size): np.flatnonzero(sizes == size) for size in np.unique(sizes)}
        batches = [self._checked(rng, len(rows), size) for size, rows in groups.items()]
        inputs, answers = (
            np.full((count, max(batch[part].shape[1] for batch in batches)), -1, np.int64)
            for part in (0, 1)
        )
        for rows, (drawn, due) in zip(groups.values(), batches, strict=True):
            inputs[rows, : drawn.shape[1]], answers[rows, : due.shape[1]] = drawn, due
        symbols, classes = tuple(self.symbols), tuple(self.classes)
        if not self.inline:
            return followed_by_blanks(symbols, classes, inputs, answers)
        columns = np.broadcast_to(np.arange(answers.shape[1]), answers.shape)
        positions, targets = (moved_left(values, answers >= 0) for values in (columns, answers))
        inputs[inputs < 0] = len(symbols)
        return FormalSet((*symbols, BLANK), classes, inputs, sizes, positions, targets)

    def _checked(self, rng: Rng, count: int, length: int) -> Batch:
        inputs, answers = map(np.asarray, self.draw(rng, count, length))
        if inputs.shape != (count, length) or answers.shape[:-1] != (count,):
            raise DataError(
                f"{self.name} must draw inputs of the shape {(count, length)} and answers of "
                f"({count}, M), not {inputs.shape} and {answers.shape}."
            )
        for array, least, names in ((inputs, 0, self.symbols), (answers, -1, self.classes)):
            if array.dtype.kind not in "biu" or array.min() < least or array.max() >= len(names):
                raise DataError(f"{self.name} drew a value that is no place in {names!r}.")
        return inputs, answers


def explored(
    symbols: Sequence[str],
    start: Hashable,
    after: Callable[[Any, str], Hashable],
    output: Callable[[Any], str | None],
) -> MooreMachine:
    """The minimal machine of the states that `after` reaches from `start`."""
    states, numbers, table = [start], {start: 0}, []
    for state in states:
        reached = [after(state, symbol) for symbol in symbols]
        for new in reached:
            if numbers.setdefault(new, len(states)) == len(states):
                states.append(new)
        if len(states) > _MOST_STATES:
            raise DataError(f"This task's automaton has more than {_MOST_STATES:,} states.")
        table.append([numbers[new] for new in reached])
    return MooreMachine(symbols, table, [output(state) for state in states]).minimize()
