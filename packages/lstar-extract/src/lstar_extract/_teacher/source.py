"""A model behind its batcher and its cache, whatever kind of answer it gives."""

from collections.abc import Callable, Sequence
from typing import Any

from .._base.codes import Code, Codec
from .._base.errors import ExtractionError, require_count
from .._base.protocols import Labeller, Model
from .budget import Budget, BudgetSpent
from .cache import AnswerCache
from .model_calls import Batcher

Keep = Callable[[Sequence[Code], list[Any]], None]


class Source:
    """Obtains answers within the budget. A subclass says how to read them, and keeps them."""

    _gives_labels = True

    def __init__(self, model: Model, codec: Codec, budget: Budget, wanted: str) -> None:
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
        self.batcher = Batcher(codec, budget, largest, labels=self._gives_labels)
        self._function = model
        self._cache: AnswerCache | None = None

    def use_cache(self, cache: AnswerCache) -> None:
        """Check the stored answers against the model, outside the budget, and draw on them."""
        cache.verify(self._send, self.longest)
        self._cache = cache

    def _read(self, answer: Any, batch: Sequence[Code]) -> list[Any]:
        """Check what the model returned for a batch, and return a plain answer for each word."""
        raise NotImplementedError

    def _obtain(self, codes: Sequence[Code], keep: Keep) -> None:
        """Pass answers to `keep` in the words' order, whatever a cache holds."""
        cache, done = self._cache, 0
        if cache is None:
            for batch, answer in self.batcher.calls(self._function, codes):
                keep(batch, self._read(answer, batch))
            return
        while done < len(codes):
            chunk = self.batcher.head(codes, done)
            done += len(chunk)
            found = cache.lookup(chunk)
            self.budget.queries += len(found)
            try:
                new = [code for code in chunk if code not in found]
                for batch, answer in self.batcher.calls(self._function, new):
                    answers = self._read(answer, batch)
                    cache.store(batch, answers)
                    found.update(zip(batch, answers, strict=True))
            except BudgetSpent:
                keep(list(found), list(found.values()))
                raise
            keep(chunk, [found[code] for code in chunk])

    def _obtain_at_once(self, batch: Sequence[Code], keep: Keep) -> dict[Code, Any]:
        """Obtain a batch in one call whatever the budget, and return what the model answered."""
        self.budget.queries += len(batch)
        stored = self._cache.lookup(batch) if self._cache else {}
        new = [code for code in batch if code not in stored]
        sent = dict(zip(new, self._send(new), strict=True))
        if self._cache:
            self._cache.store(new, list(sent.values()))
        found = stored | sent
        keep(batch, [found[code] for code in batch])
        return sent

    def _send(self, codes: Sequence[Code]) -> list[Any]:
        answers, size = [], self.batcher.largest
        for batch in (codes[first : first + size] for first in range(0, len(codes), size)):
            answers += self._read(self.batcher.send(self._function, batch), batch)
        return answers
