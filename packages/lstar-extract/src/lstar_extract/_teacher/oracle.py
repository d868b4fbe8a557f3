"""Membership queries: a cache in front of the model, in which a word's first answer is final."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np

from .._base.codes import Code, Codec, Ints
from .._base.errors import ExtractionError, require_count
from .._base.labels import LabelTable
from .._base.protocols import Label, Labeller, Model
from .._base.sample import Sample
from .budget import Budget, BudgetSpent
from .model_calls import Batcher, as_labels

UNKNOWN = -1
"""The answer for a word that is longer than the model can take."""

_MISSING = -2
_REPEATED_WORDS = 64


class Oracle:
    """Answers words with label ids, asking the model about each word at most once.

    An entry of the cache takes about 110 bytes plus one for each symbol. `call_cost` is the
    number of queries that are worth as much as one call of the model: above 0, learners fill small
    batches with words that they will probably need next.
    """

    def __init__(self, model: Model, codec: Codec, budget: Budget, labels: LabelTable) -> None:
        if not callable(model):
            raise ExtractionError(
                f"The model is a {type(model).__name__}, which cannot be called. Give a function "
                "from a list of words to their labels, or an adapter such as HuggingFaceClassifier."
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
        self.call_cost = 0.0
        self.answers: dict[Code, int] = {}
        self._set_aside: dict[Code, Label] = {}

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

    def reachable(self, length: int) -> int:
        """Cut a wanted length down to what the model can take, and count it if that was needed."""
        if self.longest is None or length <= self.longest:
            return length
        self.too_long += 1
        return self.longest

    def label(self, codes: Sequence[Code]) -> Sample:
        """Label as many of `codes`, from the first on, as the budget allows."""
        with suppress(BudgetSpent):
            self.ask(codes)
        return self.labelled(codes)

    def labelled(self, codes: Sequence[Code]) -> Sample:
        """Return those of `codes` that have been answered, without asking the model."""
        known = [code for code in codes if code in self.answers]
        return Sample(known, self.ask(known))

    def set_aside(self) -> list[Code]:
        """Hide every answer so far and return the words; an answer returns if it is asked again.

        Label ids start afresh too: they break ties, so the hidden words must not order them.
        """
        labels = self.labels.clear()
        self._set_aside = {code: labels[number] for code, number in self.answers.items()}
        self.answers = {}
        return list(self._set_aside)

    def reveal(self) -> Sample:
        """Return the words that were set aside, with their labels."""
        ids = [self.labels.id(label) for label in self._set_aside.values()]
        return Sample(list(self._set_aside), np.array(ids, dtype=np.intp))

    def check_repeatable(self, codes: Sequence[Code]) -> None:
        """Ask a batch of the first few `codes` twice, and raise unless the answers are the same.

        The very first word is asked whatever the budget, so that there is something to score.
        """
        self.answers[codes[0]] = self._ids(codes[:1], self.batcher.call(self.model, codes[:1]))[0]
        with suppress(BudgetSpent):
            # Two small calls teach the batcher the model's speed, so that this one can be large.
            self.ask(codes[:3])
            self.ask(codes[:16])
        size = int(min(_REPEATED_WORDS, max(self.budget.queries_left // 4, 1)))
        batch = self.batcher.affordable(codes[:size])
        first = self._ids(batch, self.batcher.call(self.model, batch))
        second = self._ids(batch, self.batcher.call(self.model, batch))
        for code, one, other in zip(batch, first, second, strict=True):
            if one != other:
                raise ExtractionError(
                    f"The model labelled {self.codec.decode([code])[0]!r} as "
                    f"{self.labels.values[one]!r} and then, in an identical batch, as "
                    f"{self.labels.values[other]!r}. No automaton can match that: turn off "
                    "dropout and sampling (model.eval()), and keep no state between calls."
                )
            self.answers.setdefault(code, one)

    def _fetch(self, codes: list[Code]) -> None:
        if known := [code for code in codes if code in self._set_aside]:
            self.answers.update((code, self.labels.id(self._set_aside[code])) for code in known)
            codes = [code for code in codes if code not in self._set_aside]
        for batch, answer in self.batcher.calls(self.model, codes):
            self.answers.update(zip(batch, self._ids(batch, answer), strict=True))

    def _ids(self, batch: Sequence[Code], answer: Any) -> list[int]:
        return self.labels.ids(as_labels(answer, len(batch)), batch)
