"""Weiss, Goldberg and Yahav's (2018) check, which walks a network and a hypothesis together.

A label mismatch is a counterexample. Where one cell meets two hypothesis states, their separating
suffix is tried on the paths into that cell; if the network still agrees, the cell is split and the
walk starts again. A walk steps each cell reached by each symbol, a whole level in one call, and
all the conflicts of a level are settled together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..._base.codes import Code, Ints
from ..._base.errors import ExtractionError, require_count
from ..._base.hypothesis import Hypothesis
from ..._base.protocols import Floats, Stepper, Word
from ..._teacher.model_calls import as_labels
from ..._teacher.oracle import Oracle
from ..teacher import Search, Teacher
from .partition import Partition


@dataclass(frozen=True)
class Reached:
    """N words of one length, with the model's states [N, D] and label ids [N] after them."""

    words: list[Code]
    vectors: Floats
    labels: Ints


class ReachedStates:
    """Steps the model in batches that keep to the budget, and remembers every state."""

    def __init__(self, model: Stepper, oracle: Oracle) -> None:
        self._model, self._oracle = model, oracle
        self._known: dict[Code, tuple[Floats, int]] = {}

    def start(self) -> Reached:
        """The level of the empty word."""
        if "" not in self._known:
            self._learn([""])
        return self._level([""])

    def successors(self, level: Reached, places: Sequence[int]) -> Reached:
        """The level of the words at `places`, each followed by every symbol in turn."""
        letters = self._oracle.codec.letters
        words = [level.words[place] + letter for place in places for letter in letters]
        self._learn([word for word in words if word not in self._known])
        return self._level(words)

    def _level(self, words: list[Code]) -> Reached:
        vectors, labels = zip(*map(self._known.__getitem__, words), strict=True)
        return Reached(words, np.stack(vectors), np.array(labels, np.intp))

    def _learn(self, codes: list[Code]) -> None:
        for batch, (vectors, labels) in self._oracle.batcher.calls(self._step, codes):
            ids = self._oracle.labels.ids(as_labels(labels, len(batch)), batch)
            self._oracle.stepped.update(batch)
            self._known.update(zip(batch, zip(vectors, ids, strict=True), strict=True))

    def _step(self, words: list[Word]) -> tuple[Floats, object]:
        if words == [()]:
            before = vectors = np.asarray(self._model.start_state())[None]
        else:
            parents = self._oracle.codec.encode([word[:-1] for word in words])
            before = np.stack([self._known[parent][0] for parent in parents])
            vectors = np.asarray(self._model.step(before, [word[-1] for word in words]))
        if vectors.ndim != 2 or vectors.shape != before.shape or not np.isfinite(vectors).all():
            raise ExtractionError(
                f"After words such as {words[0]}, the model's states have shape "
                f"{list(vectors.shape)} or are not finite. Each must be a flat vector of finite "
                "numbers, of the start state's size."
            )
        return vectors, self._model.label_states(vectors)


@dataclass(frozen=True, kw_only=True)
class PartitionRefinement:
    """Weiss et al.'s equivalence check, for a model with a start state and a step.

    Needs the `torch` extra. Each state that it computes counts as one query. It passes a
    hypothesis when a whole walk finds nothing, or when a limit below is reached.

    Attributes:
        dimensions: The first split cuts this many axes of the state, making up to 2**dimensions
            cells. Later splits use an RBF support vector machine with C = 10,000.
        max_splits: The most splits on account of one hypothesis.
        max_cells: The most cells that one walk goes on from.
    """

    dimensions: int = 10
    max_splits: int = 100
    max_cells: int = 10_000

    def __post_init__(self) -> None:
        for name in ("dimensions", "max_splits", "max_cells"):
            require_count(name, getattr(self, name), 1)
        if self.dimensions > 62:
            raise ExtractionError(f"dimensions must be at most 62, not {self.dimensions}.")

    def _start(self, teacher: Teacher, /) -> Search:
        """Return the search, which keeps its partition from one hypothesis to the next."""
        model = teacher.oracle.model
        if not isinstance(model, Stepper):
            raise ExtractionError(
                "Partition refinement needs a model with a start state and a step. Wrap a "
                "recurrent module in RecurrentModule, or use the method 'surrogate' or 'direct'."
            )
        return _Search(self, teacher, ReachedStates(model, teacher.oracle))


@dataclass
class _Cell:
    """The hypothesis state that a walk first met in a cell, and the paths that agree with it."""

    state: int
    words: list[Code] = field(default_factory=list)
    vectors: list[Floats] = field(default_factory=list)


@dataclass(frozen=True)
class _Conflict:
    cell: _Cell
    word: Code
    vector: Floats
    state: int


class _Search:
    def __init__(
        self, settings: PartitionRefinement, teacher: Teacher, states: ReachedStates
    ) -> None:
        self._settings, self._teacher, self._states = settings, teacher, states
        self._partition = Partition(settings.dimensions)

    def __call__(self, hypothesis: Hypothesis) -> list[Code]:
        hypothesis = hypothesis.minimal
        limit = self._partition.splits + self._settings.max_splits
        while True:
            before = self._partition.splits
            counterexamples = self._walk(hypothesis, limit)
            if counterexamples or self._partition.splits == before:
                return counterexamples

    def _walk(self, hypothesis: Hypothesis, split_limit: int) -> list[Code]:
        """Walk until a level yields counterexamples or a split, or no new cell is left."""
        oracle = self._teacher.oracle
        cells: dict[int, _Cell] = {}
        level, states = self._states.start(), np.zeros(1, np.intp)
        while True:
            oracle.budget.tick()
            differing = np.flatnonzero(level.labels != hypothesis.outputs[states]).tolist()
            if found := self._teacher.mismatches(hypothesis, [level.words[i] for i in differing]):
                return found
            numbers = self._cell_numbers(hypothesis, level.vectors)
            fresh, conflicts = self._visit(cells, level, numbers, states.tolist())
            if found := self._try_suffixes(hypothesis, conflicts):
                return found
            if self._split(conflicts, split_limit):
                return []
            fresh = fresh[: max(0, self._settings.max_cells - len(cells) + len(fresh))]
            if not fresh or len(level.words[0]) == oracle.longest:
                return []
            level = self._states.successors(level, fresh)
            states = hypothesis.transitions[states[fresh]].ravel()

    def _cell_numbers(self, hypothesis: Hypothesis, vectors: Floats) -> list[int]:
        """A one-state hypothesis has no conflicts to refine on, and would pass at once.

        Weiss et al. avoid it by seeding the learner with the shortest accepted and rejected
        words. Here the walk finds them, by taking each visibly different state for a cell.
        """
        if hypothesis.num_states == 1:
            return [hash(row.tobytes()) for row in np.round(vectors, 2)]
        return list(self._partition.cells(vectors).tolist())

    def _visit(
        self, cells: dict[int, _Cell], level: Reached, numbers: list[int], states: list[int]
    ) -> tuple[list[int], dict[int, _Conflict]]:
        """Record a level. Return its places that reach a new cell, and one conflict a cell."""
        fresh: list[int] = []
        conflicts: dict[int, _Conflict] = {}
        for place, number in enumerate(numbers):
            word, vector, state = level.words[place], level.vectors[place], states[place]
            if number not in cells:
                cells[number] = _Cell(state)
                fresh.append(place)
            cell = cells[number]
            if cell.state == state:
                cell.words.append(word)
                cell.vectors.append(vector)
            elif number not in conflicts:
                conflicts[number] = _Conflict(cell, word, vector, state)
        return fresh, conflicts

    def _try_suffixes(self, hypothesis: Hypothesis, conflicts: dict[int, _Conflict]) -> list[Code]:
        words: list[Code] = []
        for conflict in conflicts.values():
            suffix = hypothesis.separating_suffix(conflict.cell.state, conflict.state) or ""
            words += [path + suffix for path in (*conflict.cell.words, conflict.word)]
        return self._teacher.mismatches(hypothesis, words)

    def _split(self, conflicts: dict[int, _Conflict], limit: int) -> bool:
        before = self._partition.splits
        for number, conflict in conflicts.items():
            if self._partition.splits < limit:
                self._teacher.oracle.budget.tick()
                self._partition.split(number, conflict.vector, np.stack(conflict.cell.vectors))
        return self._partition.splits > before
