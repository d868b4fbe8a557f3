"""A batched function, with what extraction cannot find out about it by asking."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from .._base.errors import ExtractionError, require_count
from .._base.protocols import Fingerprint, Label, Model, Word, fingerprint_of
from .._teacher.model_calls import as_labels

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5.0


class FunctionModel:
    """A function from N words to N labels that has limits, fails at times or needs a name.

    Any other function needs no adapter.

    Args:
        function: Takes a list of words, each a tuple of symbols.
        empty_label: The label of the empty word, which the function is then never asked.
        max_length: The most symbols that a word may have.
        name: Vouches for the model's code, so that a cache is trusted. Change it with the code.
        max_batch: The most words that the function takes in one call.
        retries: How often to repeat a call that raises, after a pause that starts at 0.1 s and
            doubles up to 5 s. Ctrl-C and an `ExtractionError` are never retried.

    Raises:
        ExtractionError: If `function` cannot be called, or a setting is malformed.
    """

    def __init__(
        self,
        function: Model,
        *,
        empty_label: Label | None = None,
        max_length: int | None = None,
        name: str | None = None,
        max_batch: int | None = None,
        retries: int = 0,
    ) -> None:
        if not callable(function):
            raise ExtractionError(f"FunctionModel needs a function, not {function!r:.80}.")
        if max_length is not None:
            require_count("max_length", max_length, 0)
        if max_batch is not None:
            require_count("max_batch", max_batch, 1)
        require_count("retries", retries, 0)
        self._function, self._empty_label, self._max_length = function, empty_label, max_length
        self._name, self._retries = checked_name(name), retries
        self.max_batch = max_batch

    def __call__(self, words: Sequence[Sequence[str]], /) -> list[Label]:
        """Return one label for each word."""
        return answer_around_empty(self._ask, words, self._empty_label)

    def longest_word(self, alphabet: Sequence[str], /) -> int | None:
        """Return `max_length`, or the function's own limit if it is an adapter with a lower one."""
        own = getattr(self._function, "longest_word", lambda _: None)(alphabet)
        return min((n for n in (own, self._max_length) if n is not None), default=None)

    def fingerprint(self) -> str | None:
        """Return `name`, followed by the function's own fingerprint if it is an adapter."""
        own = fingerprint_of(self._function) or Fingerprint()
        return Fingerprint.named(self._name, own, own.digest) or None

    def _ask(self, words: list[Word]) -> list[Label]:
        size = self.max_batch or len(words)
        batches = (words[start : start + size] for start in range(0, len(words), size))
        return [label for batch in batches for label in self._persist(batch)]

    def _persist(self, batch: list[Word]) -> list[Label]:
        pause = _FIRST_PAUSE
        for _ in range(self._retries):
            try:
                return self._call(batch)
            except ExtractionError:
                raise
            except Exception:
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
        return self._call(batch)

    def _call(self, batch: list[Word]) -> list[Label]:
        # A copy, as a function that fails may have used up part of its list.
        return as_labels(self._function(list(batch)), len(batch))


def checked_name(name: object) -> str | None:
    if name is not None and not (isinstance(name, str) and name):
        raise ExtractionError(f"name must be a non-empty str such as 'v2', not {name!r:.80}.")
    return name


def answer_around_empty(
    ask: Callable[[list[Word]], Sequence[Any]], words: Sequence[Sequence[str]], empty: Any
) -> list[Any]:
    """Ask about the words, answering the empty one with `empty` unless that is None."""
    asked = [tuple(word) for word in words if empty is None or len(word)]
    answers = iter(ask(asked) if asked else ())
    return [next(answers) if empty is None or len(word) else empty for word in words]
