"""Membership queries: the model's answers, and which of them learning has used."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import repeat
from typing import Any, TypeVar

import numpy as np

from dfa_core import label_from_json, label_to_json

from .._base.codes import Code, Codec, Ints
from .._base.errors import CacheRefused, ExtractionError
from .._base.labels import LabelTable, quoted_label
from .._base.protocols import Label, Model, Predictor
from .._base.sample import Sample
from .budget import Budget, BudgetSpent
from .model_calls import as_labels
from .source import Source

UNKNOWN = -1
"""The answer for a word that is longer than the model can take."""

_MISSING = -2
_REPEATED_WORDS = 64
_QUERIES_PER_WORD_AHEAD = 1000
_TELLING_WORDS, _TELLING_LENGTH = 16, 4

T = TypeVar("T")


class Labels:
    """A cache holds a label as JSON, which tells 1, "1" and true apart."""

    mark, noun = b"L*ex", "label"

    def __init__(self) -> None:
        self._parsed = lru_cache(1024)(lambda text: label_from_json(json.loads(text)))

    def text(self, answer: Any) -> str:
        return json.dumps(label_to_json(answer))

    def answer(self, text: str) -> Any:
        return self._parsed(text)

    def same(self, one: Any, other: Any) -> bool:
        return bool(one == other)

    def shown(self, answer: Any) -> str:
        return quoted_label(answer)


class Oracle(Source):
    """Answers words with label ids, paying for each word at most once: its first answer is final.

    What `ask` returns goes into `answers`, at about 110 bytes a word and one for each symbol, and
    counts as used by learning. What `hold_out` obtains stays out of it until somebody asks.
    """

    def __init__(self, model: Model, codec: Codec, budget: Budget, labels: LabelTable) -> None:
        if isinstance(model, Predictor):
            raise ExtractionError(
                f"A {type(model).__name__} gives probabilities and no labels. Use "
                "extract_probabilistic, or the command's --probabilistic."
            )
        wanted = (
            "a function from a list of words to their labels, or an adapter such as "
            "HuggingFaceClassifier"
        )
        super().__init__(model, codec, budget, Labels(), wanted)
        self.labels = labels
        self.too_long = 0
        self.refusals: dict[str, str] = {}
        self.assumed_call_cost = 0.0
        self.all_scored = False
        self.answers: dict[Code, int] = {}
        self.held: dict[Code, Label] = {}
        self.stepped: set[Code] = set()
        """The words whose labels a check has read from the model's states."""
        self._stand_in: Oracle | None = None
        self._tuple_sizes: set[tuple[int, int]] | None = set()

    @property
    def call_cost(self) -> float:
        """The queries that are worth as much as one call of the model.

        Above 0, learners fill small batches with words that they will probably need next. That
        wastes queries, which a tight budget cannot spare.
        """
        measured = self.batcher.call_cost
        cost = self.assumed_call_cost if measured is None else measured
        return min(cost, self.budget.queries_left / _QUERIES_PER_WORD_AHEAD)

    def stand_in(self, model: Model, max_queries: int) -> "Oracle":
        """Return an oracle for a model that answers the learner in this one's place."""
        budget = self.budget.for_stand_in(max_queries)
        self._stand_in = Oracle(model, self.codec, budget, self.labels)
        return self._stand_in

    def used(self, code: Code) -> bool:
        """Whether a learner or a check has asked about the word, of the model or its stand-in."""
        stand_in = self._stand_in
        return (
            code in self.answers or code in self.stepped or bool(stand_in and stand_in.used(code))
        )

    def unasked(self, code: Code) -> bool:
        return code not in self.held and not self.used(code)

    def ask(self, codes: Sequence[Code]) -> Ints:
        """Return each word's label id, or `UNKNOWN`. Raises `BudgetSpent`, keeping what it got."""
        answers, held = self.answers, self.held
        ids = np.fromiter(map(answers.get, codes, repeat(_MISSING)), np.intp, len(codes))
        places = np.flatnonzero(ids == _MISSING)
        if len(places):
            missing = [codes[place] for place in places.tolist()]
            new = self.within_reach(list(dict.fromkeys(missing)))
            if known := [code for code in new if code in held]:
                self._use(known, [held[code] for code in known])
                new = [code for code in new if code not in held]
            self._obtain(new, self._use, scored=self.all_scored)
            ids[places] = list(map(answers.get, missing, repeat(UNKNOWN)))
        return ids

    def attempt(self, asking: Callable[[], T], words: str) -> T | None:
        """Ask about `words` that the run can do without, such as ones past an undeclared limit.

        If the model raises twice, that is recorded in `refusals`, and None is returned.
        """
        for _ in range(2):
            try:
                return asking()
            except CacheRefused:
                raise
            except ExtractionError as error:
                cause = error.__cause__
                reason = f"{type(cause).__name__}: {cause}" if cause else str(error).rstrip(".")
        self.refusals.setdefault(words, reason)
        return None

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
        """Return those of `codes` that are in `answers`, without asking the model."""
        known = [code for code in codes if code in self.answers]
        return Sample(known, self.ask(known))

    def hold_out(self, codes: Sequence[Code]) -> None:
        """Obtain as many labels to be scored as the budget allows, and keep them from learning."""
        self.confirm(codes)
        new = [code for code in codes if code not in self.held and code not in self.answers]
        with suppress(BudgetSpent):
            self._obtain(new, self._hold, scored=True)

    def reveal(self, codes: Sequence[Code]) -> Sample:
        """Return those of `codes` that `hold_out` has labelled."""
        known = [code for code in codes if code in self.held]
        ids = self.labels.ids([self.held[code] for code in known], known)
        return Sample(known, np.array(ids, dtype=np.intp))

    def known(self, codes: Sequence[Code]) -> Sample:
        """Return those of `codes` that have labels, held out or not. None counts as used for it."""
        answers, held = self.answers, self.held
        codes = [code for code in codes if code in answers or code in held]
        ids = [answers[code] if code in answers else self.labels.id(held[code]) for code in codes]
        return Sample(codes, np.array(ids, np.intp))

    def repeated(self, codes: Sequence[Code]) -> list[bool]:
        """Ask the live model about answered words once more, and say which labels it repeats."""
        live = self._send(codes)
        self._settled(codes, live)
        ids = self.labels.ids(live, codes)
        return [self.answers[code] == own for code, own in zip(codes, ids, strict=True)]

    def check_repeatable(self, codes: Sequence[Code]) -> None:
        """Hold out the first few `codes`, and raise unless a batch gets the same answers twice.

        The very first word is asked whatever the budget, so that there is something to score.
        The cost in queries is the same whatever a cache holds.
        """
        self._obtain_at_once(codes[:1], self._hold)
        if self.budget.timed:
            # A second small call teaches the batcher the model's speed.
            self.hold_out(codes[:3])
        size = int(min(_REPEATED_WORDS, max(self.budget.queries_left // 4, 1)))
        batch = self.batcher.affordable(([c for c in codes if c not in self.held] or codes)[:size])
        self.budget.queries += len(batch)
        first = self._obtain_at_once(batch, self._hold)
        for (code, one), other in zip(first.items(), self._send(list(first)), strict=True):
            if self.labels.id(one) != self.labels.id(other):
                raise ExtractionError(
                    f"The model labelled {self.codec.decode([code])[0]!r} as {one!r} and then, in "
                    f"an identical batch, as {other!r}. No automaton can match that: turn off "
                    "dropout and sampling (model.eval()), and keep no state between calls."
                )

    def _read(self, answer: Any, batch: Sequence[Code]) -> list[Label]:
        labels = self.labels.plain(as_labels(answer, len(batch)), batch)
        if self._tuple_sizes is not None:
            self._refuse_tagging(labels, batch, self._tuple_sizes)
        return labels

    def _refuse_tagging(
        self, labels: list[Any], batch: Sequence[Code], sizes: set[tuple[int, int]]
    ) -> None:
        """A tuple is a label, but tuples that grow with their words are a tagger's output."""
        if not all(isinstance(label, tuple) for label in labels):
            self._tuple_sizes = None
            return
        sizes.update(zip(map(len, batch), map(len, labels), strict=True))
        if self.budget.queries_sent < _TELLING_WORDS or max(sizes)[0] < _TELLING_LENGTH:
            return
        if len({length for length, _ in sizes}) > 2:
            self._tuple_sizes = None
        # Special tokens, and symbols of several tokens, make a tuple longer than its word.
        gaps = {size - length for length, size in sizes if length}
        grows = len({size for _, size in sizes}) > 2 and (min(gaps) >= 0 or len(gaps) == 1)
        if gaps == {0} or grows:
            raise ExtractionError(
                f"The model returned {labels[-1]!r:.80} for {self.codec.decode(batch)[-1]!r:.80}, "
                "which looks like one label for each token. An automaton gives a word one label, "
                "so give the last token's label. If the tuple is one label, return it as a str."
            )

    def _use(self, codes: Sequence[Code], labels: list[Label]) -> None:
        self.answers.update(zip(codes, self.labels.ids(labels, codes), strict=True))

    def _hold(self, codes: Sequence[Code], labels: list[Label]) -> None:
        for code, label in zip(codes, labels, strict=True):
            self.held.setdefault(code, label)
