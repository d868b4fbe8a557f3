"""Membership queries: a cache in front of the model, in which a word's first answer is final."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from ._budget import Budget
from ._codes import Code, Codec, Ints
from ._errors import ExtractionError, require_count
from ._labels import LabelTable
from ._model_calls import Batcher, as_labels
from ._protocols import Labeller, Model

UNKNOWN = -1
"""The answer for a word that is longer than the model can take."""

_MISSING = -2


class Oracle:
    """Answers words with label ids, asking the model about each word at most once.

    An entry of the cache takes about 110 bytes plus one for each symbol.
    """

    def __init__(self, model: Model, codec: Codec, budget: Budget, labels: LabelTable) -> None:
        if not callable(model):
            raise ExtractionError(
                f"The model is a {type(model).__name__}, which cannot be called. Give a function "
                "from a list of words to their labels, or an adapter."
            )
        self.model = model
        self.codec = codec
        self.budget = budget
        self.labels = labels
        self.batcher = Batcher(codec, budget)
        self.longest = model.longest_word(codec.alphabet) if isinstance(model, Labeller) else None
        if self.longest is not None:
            require_count("The model's longest word", self.longest, 0)
        self.too_long = 0
        self.answers: dict[Code, int] = {}
        self._set_aside: dict[Code, int] = {}

    def ask(self, codes: Sequence[Code]) -> Ints:
        """Return each word's label id, or `UNKNOWN`. Raises `BudgetSpent`, keeping what it got."""
        answers = self.answers
        ids = np.fromiter(map(answers.get, codes, repeat(_MISSING)), np.intp, len(codes))
        places = np.flatnonzero(ids == _MISSING)
        if len(places):
            missing = [codes[place] for place in places.tolist()]
            self._fetch(self.within_reach(list(dict.fromkeys(missing))))
            ids[places] = list(map(answers.get, missing, repeat(UNKNOWN)))
        return ids

    def within_reach(self, codes: list[Code]) -> list[Code]:
        """Drop, and count, the words that are longer than the model can take."""
        longest = self.longest
        if longest is None:
            return codes
        kept = [code for code in codes if len(code) <= longest]
        self.too_long += len(codes) - len(kept)
        return kept

    def set_aside(self, codes: Sequence[Code]) -> None:
        """Hide these answers; one returns to `answers` only when its word is asked again."""
        self._set_aside = {code: self.answers.pop(code) for code in codes}

    def check_repeatable(self, codes: Sequence[Code]) -> None:
        """Ask one batch twice, and raise unless the answers are the same."""
        batch, answer = next(self.batcher.calls(self.model, codes))
        first = self._ids(batch, answer)
        self.answers.update(zip(batch, first, strict=True))
        second = self._ids(batch, self.batcher.call(self.model, batch))
        for code, one, other in zip(batch, first, second, strict=True):
            if one != other:
                raise ExtractionError(
                    f"The model labelled {self.codec.decode([code])[0]!r} as "
                    f"{self.labels.values[one]!r} and then, in an identical batch, as "
                    f"{self.labels.values[other]!r}. No automaton can match that: turn off "
                    "dropout and sampling (model.eval()), and keep no state between calls."
                )

    def _fetch(self, codes: list[Code]) -> None:
        for code in self._set_aside.keys() & codes:
            self.answers[code] = self._set_aside.pop(code)
            codes.remove(code)
        for batch, answer in self.batcher.calls(self.model, codes):
            self.answers.update(zip(batch, self._ids(batch, answer), strict=True))

    def _ids(self, batch: Sequence[Code], answer: Any) -> list[int]:
        return self.labels.ids(as_labels(answer, len(batch)), batch)
