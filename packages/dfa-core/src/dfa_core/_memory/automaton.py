"""What automata with memory share: a finite control that sees one of a few views of its memory.

Words run in lockstep, longest first, so a step is a few NumPy calls for all of them.
"""

from __future__ import annotations

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._errors import AutomatonError, brief, check_range, integer_array, state_number
from .._labels import check_label, label_array, label_text
from .._pictures.diagram import Diagram, Edge
from .._pictures.figure import symbol_text
from .._pictures.notebook import Displayed
from .._types import Ints, Label, Mask, Word, WordLike
from .._words import check_alphabet, encode_batch, sorted_columns, word_list

Key = TypeVar("Key", bound=Hashable)


class Memories(Protocol):
    """The memories of a batch of words. Each method works on the first `count` of them."""

    def views(self, count: int) -> Ints: ...

    def sizes(self, count: int) -> Ints: ...

    def apply(self, operations: Ints, count: int) -> None: ...


class Ending(NamedTuple):
    """Where each word ends. `memories` has word i at `places[i]`."""

    states: Ints
    views: Ints
    depths: Ints
    memories: Any
    places: Ints


class MemoryAutomaton(Displayed):
    """The base of `CounterAutomaton` and `PushdownAutomaton`. Both are immutable.

    The state, the memory's view and the next symbol decide the next state and what is done to the
    memory. A word's label is that of its last state and view.
    """

    def __init__(
        self,
        alphabet: Iterable[str],
        transitions: ArrayLike,
        operations: Ints,
        labels: Iterable[Iterable[Label]],
        start: int,
        views: int,
        cell: tuple[int, ...] = (),
    ) -> None:
        self._alphabet = check_alphabet(alphabet)
        self._columns = {symbol: column for column, symbol in enumerate(self._alphabet)}
        table = integer_array(transitions, "transitions")
        shape = (len(table) if table.ndim == 3 else 0, views, len(self._alphabet))
        if not shape[0]:
            raise AutomatonError(
                f"transitions has shape {table.shape}, but must be [state, view, symbol], with at "
                f"least one state, {views} views and {len(self._alphabet)} symbols."
            )
        self._table = _filled(table, shape, "transitions")
        check_range(self._table, "transitions", 0, len(table))
        self._operations = _filled(operations, (*shape, *cell), "operations")
        self._start = state_number(start, "start", len(table))
        try:
            rows = [row for row in labels if not isinstance(row, str)]
            self._labels = tuple(tuple(check_label(y, "A label") for y in row) for row in rows)
        except TypeError:
            self._labels = ()
        if list(map(len, self._labels)) != [views] * len(table):
            raise AutomatonError(
                f"labels must have a row for each of the {len(table)} states, with a label for "
                f"each of the {views} views, and not be {brief(labels)}."
            )

    @abstractmethod
    def _memories(self, lengths: Ints) -> Memories:
        """Empty ones, for words of these lengths."""

    @abstractmethod
    def _conditions(self, views: Sequence[int]) -> list[str]:
        """Texts of which one holds exactly in these views."""

    @abstractmethod
    def _operation_text(self, operation: Any) -> str: ...

    @abstractmethod
    def _arguments(self) -> tuple[Any, ...]:
        """Those of the constructor, with the alphabet, the transitions and the operations first."""

    @property
    def alphabet(self) -> Word:
        """The symbols, in the order of the tables' columns."""
        return self._alphabet

    @property
    def transitions(self) -> Ints:
        """The read-only table [state, view, symbol] of successors."""
        return self._table

    @property
    def operations(self) -> Ints:
        """The read-only table of what each transition does to the memory."""
        return self._operations

    @property
    def labels(self) -> tuple[tuple[Label, ...], ...]:
        """The label of a word that ends in each state, with each view."""
        return self._labels

    @property
    def start(self) -> int:
        """The start state. The memory starts empty."""
        return self._start

    @property
    def num_states(self) -> int:
        """The number of states of the control."""
        return len(self._table)

    def outputs(self, words: Iterable[WordLike]) -> list[Label]:
        """The label of each word. Raises on a foreign symbol."""
        ending, flat = self._run(words), label_array([y for row in self._labels for y in row])
        labels: list[Label] = flat[ending.states * self._table.shape[1] + ending.views].tolist()
        return labels

    def accepts_many(self, words: Iterable[WordLike]) -> Mask:
        """Whether each word has the label True. Raises unless all labels are Booleans."""
        if not self._is_acceptor:
            raise AutomatonError("This automaton's labels are not True and False. Use outputs.")
        return np.array(self.outputs(words), np.bool_)

    def accepts(self, word: WordLike) -> bool:
        """Whether the word has the label True."""
        return bool(self.accepts_many([word])[0])

    def final_states(self, words: Iterable[WordLike]) -> Ints:
        """The state after each word, as an array [words]."""
        return self._run(words).states

    def depths(self, words: Iterable[WordLike]) -> Ints:
        """For each word, the greatest height of the stack or size of a counter along the way."""
        return self._run(words).depths

    def path(self, word: WordLike) -> list[int]:
        """The `len(word) + 1` states that a word visits."""
        steps = self._steps([word])
        return [self._start, *(int(self._table.flat[cell[0]]) for cell in steps)]

    def minimize(self) -> NoReturn:
        """Raises `AutomatonError`: only a finite automaton has one smallest form."""
        raise self._finite_only("be minimised")

    def to_regex(self) -> NoReturn:
        """Raises `AutomatonError`: the language need not be regular."""
        raise self._finite_only("be written as a regular expression")

    def distinguishing_word(self, other: object) -> NoReturn:
        """Raises `AutomatonError`: compare the `outputs` on some words instead."""
        raise self._finite_only("be compared on all words at once")

    def _finite_only(self, what: str) -> AutomatonError:
        return AutomatonError(
            f"A {type(self).__name__} cannot {what}, as its memory has no bound. That needs a DFA "
            "or a MooreMachine. You can run it on any words with outputs."
        )

    @property
    def _is_acceptor(self) -> bool:
        return all(isinstance(label, bool) for row in self._labels for label in row)

    def _run(
        self, words: Iterable[WordLike], watch: Callable[[Ints], None] | None = None
    ) -> Ending:
        symbols, lengths = encode_batch(word_list(words), self._columns)
        order = np.argsort(-lengths, kind="stable")
        offsets, lengths = (np.cumsum(lengths) - lengths)[order], lengths[order]
        _, num_views, width = self._table.shape
        table, memories = self._table.ravel(), self._memories(lengths)
        operations = self._operations.reshape(len(table), *self._operations.shape[3:])
        states, depths = np.full(len(order), self._start), np.zeros(len(order), np.int64)
        running = np.searchsorted(-lengths, -np.arange(lengths.max(initial=0))).tolist()
        for step, count in enumerate(running):
            cells = (states[:count] * num_views + memories.views(count)) * width
            cells += symbols[offsets[:count] + step]
            states[:count] = table[cells]
            memories.apply(operations.take(cells, axis=0), count)
            np.maximum(depths[:count], memories.sizes(count), out=depths[:count])
            if watch:
                watch(cells)
        places, views = np.argsort(order), memories.views(len(order))
        return Ending(states[places], views[places], depths[places], memories, places)

    def _steps(self, words: list[WordLike]) -> list[Ints]:
        steps: list[Ints] = []
        self._run(words, steps.append)
        return steps

    def _edges(self) -> dict[tuple[int, int, int], list[Edge]]:
        """The edges that show each cell. A symbol's commonest move is the one under "else"."""
        edges: dict[tuple[int, int, int], list[Edge]] = {}
        for state, column in np.ndindex(self.num_states, len(self._alphabet)):
            symbol = symbol_text(self._alphabet[column])
            operations = map(self._operation_text, self._operations[state, :, column].tolist())
            moves = zip(self._table[state, :, column].tolist(), operations, strict=True)
            for (target, done), views, conditions in self._cases(moves):
                texts = [symbol + when + f" / {done}" * bool(done) for when in conditions]
                for view in views:
                    edges[state, view, column] = [(state, text, target) for text in texts]
        return edges

    def _cases(self, keys: Iterable[Key]) -> Iterator[tuple[Key, list[int], list[str]]]:
        """Yield each distinct key, the views that have it, and the texts of its condition."""
        groups = defaultdict(list)
        for view, key in enumerate(keys):
            groups[key].append(view)
        *special, (key, views) = sorted(groups.items(), key=lambda group: len(group[1]))
        for own, some in special:
            yield own, some, [f" if {text}" for text in self._conditions(some)]
        yield key, views, [" else" * bool(special)]

    def _diagram(self, hide_dead: bool) -> Diagram:
        acceptor, texts = self._is_acceptor, []
        for row in self._labels:
            if acceptor:
                views = [view for view, label in enumerate(row) if label]
                lines = [f"if {text}" for text in self._conditions(views)] if any(row) else []
                texts.append("" if all(row) else "\n".join(lines))
            else:
                cases = self._cases(row)
                texts.append("\n".join(label_text(y) + w for y, _, when in cases for w in when))
        edges = dict.fromkeys(edge for some in self._edges().values() for edge in some)
        states = range(self.num_states)
        accepting = [state for state in states if acceptor and any(self._labels[state])]
        diagram = Diagram(states, edges, [self._start], accepting, texts, spelt=True)
        dead = {
            q for q in states if acceptor and q not in accepting and (self._table[q] == q).all()
        }
        return diagram.without(dead) if hide_dead else diagram

    def _edges_taken(self, word: WordLike) -> set[Edge]:
        edges, shape = self._edges(), self._table.shape
        cells = (np.unravel_index(cell[0], shape) for cell in self._steps([word]))
        return {edge for q, view, symbol in cells for edge in edges[int(q), int(view), int(symbol)]}

    def _identity(self) -> Hashable:
        order, (_, table, operations, *rest) = sorted_columns(self._alphabet), self._arguments()
        tables = (array.take(order, axis=2).tobytes() for array in (table, operations))
        return frozenset(self._alphabet), operations.shape, *tables, *rest

    def __hash__(self) -> int:
        return hash(self._identity())

    def __eq__(self, other: object) -> bool:
        """The same type, tables, labels and start. The order of the columns does not matter."""
        if not isinstance(other, type(self)):
            return NotImplemented
        return self._identity() == other._identity()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.num_states} states, {len(self._alphabet)} symbols>"


def _filled(array: Ints, shape: tuple[int, ...], name: str) -> Ints:
    try:
        table = np.array(np.broadcast_to(array, shape), np.int64, order="C")
    except ValueError:
        raise AutomatonError(
            f"{name} has shape {array.shape}, but needs {shape}, for the states, the views of the "
            "memory and the symbols. An axis of size 1 stands for all."
        ) from None
    table.flags.writeable = False
    return table
