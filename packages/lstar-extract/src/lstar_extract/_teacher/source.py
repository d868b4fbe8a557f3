"""A model behind its batcher and its cache, whatever kind of answer it gives.

A fingerprint cannot cover code. So unless the user has vouched for the model with a name, a cache
serves learning only: what is scored, or listed as a counterexample, is asked of the live model.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from .._base.codes import Code, Codec
from .._base.errors import ExtractionError, require_count
from .._base.protocols import Labeller, Model, fingerprint_of
from .budget import Budget, BudgetSpent
from .cache import AnswerCache, AnswerFormat
from .model_calls import Batcher

Keep = Callable[[Sequence[Code], list[Any]], None]


class Source:
    """Obtains answers within the budget. A subclass says how to read them, and keeps them."""

    def __init__(
        self, model: Model, codec: Codec, budget: Budget, answers: AnswerFormat, wanted: str
    ) -> None:
        if not callable(model):
            raise ExtractionError(
                f"The model is a {type(model).__name__}, which cannot be called. Give {wanted}."
            )
        self.model = model
        self.codec = codec
        self.budget = budget
        self.longest = model.longest_word(codec.alphabet) if isinstance(model, Labeller) else None
        if self.longest is not None:
            require_count("The model's longest word", self.longest, 0)
        largest = getattr(model, "max_batch", None)
        largest = largest if isinstance(largest, int) else None
        self.batcher = Batcher(codec, budget, largest, labels=answers.noun == "label")
        self._function, self._format = model, answers
        self._cache: AnswerCache | None = None
        self.unconfirmed: set[Code] = set()
        """The words that only a cache has answered, for which nobody has vouched."""

    @contextmanager
    def caching(self, path: str | os.PathLike[str] | None) -> Iterator[None]:
        """Draw on the cache at `path`, if there is one, once it has passed its probes."""
        if path is None:
            yield
            return
        fingerprint = fingerprint_of(self.model)
        self._cache = AnswerCache(path, fingerprint, self.codec, self._format, self.longest)
        with closing(self._cache) as cache:
            self._settled(cache.probes, self._send(cache.probes))
            yield

    def checked(self) -> None:
        """Say that a whole run has checked the cache, so that a name may adopt it."""
        if self._cache:
            with suppress(ExtractionError):  # a read-only cache is simply checked again next time
                self._cache.adopt()

    def confirm(self, codes: Iterable[Code], *, in_time: bool = False) -> None:
        """Ask the live model about those of `codes` that are `unconfirmed`, at no cost in queries.

        Raises `CacheRefused` if it answers otherwise, and `BudgetSpent` only with `in_time`.
        """
        if not self.unconfirmed:
            return
        doubted = [code for code in dict.fromkeys(codes) if code in self.unconfirmed]
        while doubted:
            if in_time:
                self.budget.tick()
            batch = self.batcher.affordable(doubted) if in_time else doubted
            self._settled(batch, self._send(batch))
            self.unconfirmed.difference_update(batch)
            doubted = doubted[len(batch) :]

    def _read(self, answer: Any, batch: Sequence[Code]) -> list[Any]:
        """Check what the model returned for a batch, and return a plain answer for each word."""
        raise NotImplementedError

    def _obtain(self, codes: Sequence[Code], keep: Keep, *, scored: bool = False) -> None:
        """Pass answers to `keep` in the words' order, whatever a cache holds."""
        if self._cache is None or (scored and not self._cache.vouched):
            for batch, answer in self.batcher.calls(self._function, codes):
                keep(batch, self._settled(batch, self._read(answer, batch)))
            return
        done = 0
        while done < len(codes):
            chunk = self.batcher.head(codes, done)
            done += len(chunk)
            found = self._cache.lookup(chunk)
            self.budget.queries += len(found)
            if not self._cache.vouched:
                self.unconfirmed.update(found)
            try:
                new = [code for code in chunk if code not in found]
                for batch, answer in self.batcher.calls(self._function, new):
                    answers = self._settled(batch, self._read(answer, batch))
                    found.update(zip(batch, answers, strict=True))
            except BudgetSpent:
                keep(list(found), list(found.values()))
                raise
            keep(chunk, [found[code] for code in chunk])

    def _obtain_at_once(self, batch: Sequence[Code], keep: Keep) -> dict[Code, Any]:
        """Obtain scored words in one call whatever the budget, and return the live answers."""
        self.budget.queries += len(batch)
        found = self._cache.lookup(batch) if self._cache and self._cache.vouched else {}
        new = [code for code in batch if code not in found]
        live = self._send(new)
        found.update(zip(new, self._settled(new, live), strict=True))
        keep(batch, [found[code] for code in batch])
        return dict(zip(new, live, strict=True))

    def _settled(self, codes: Sequence[Code], answers: list[Any]) -> list[Any]:
        if self._cache is None:
            return answers
        return self._cache.settle(codes, answers, lambda code: self._send([code])[0])

    def _send(self, codes: Sequence[Code]) -> list[Any]:
        answers, size = [], self.batcher.largest
        for batch in (codes[first : first + size] for first in range(0, len(codes), size)):
            answers += self._read(self.batcher.send(self._function, batch), batch)
        return answers
