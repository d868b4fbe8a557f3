"""The states of a recurrent model that walks have reached. No word is stepped twice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...._base.codes import Code, Ints
from ...._base.errors import ExtractionError
from ...._base.protocols import Floats, Stepper, Word
from ...._teacher.model_calls import as_labels
from ...._teacher.oracle import Oracle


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
