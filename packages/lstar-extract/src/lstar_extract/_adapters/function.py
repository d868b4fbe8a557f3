"""A batched function, with what extraction cannot find out about it by asking."""

from collections.abc import Callable, Sequence
from typing import Any

from .._base.errors import ExtractionError, require_count
from .._base.protocols import Label, Model, Word
from .._teacher.model_calls import as_labels


class FunctionModel:
    """A function from N words to N labels that has a longest input or fails on the empty word.

    Any other function needs no adapter.

    Args:
        function: Takes a list of words, each a tuple of symbols.
        empty_label: The label of the empty word, which the function is then never asked.
        max_length: The most symbols that a word may have.

    Raises:
        ExtractionError: If `function` cannot be called, or `max_length` is no whole number.
    """

    def __init__(
        self, function: Model, *, empty_label: Label | None = None, max_length: int | None = None
    ) -> None:
        if not callable(function):
            raise ExtractionError(f"FunctionModel needs a function, not {function!r:.80}.")
        if max_length is not None:
            require_count("max_length", max_length, 0)
        self._function, self._empty_label, self._max_length = function, empty_label, max_length

    def __call__(self, words: Sequence[Sequence[str]], /) -> list[Label]:
        """Return one label for each word."""
        return answer_around_empty(self._ask, words, self._empty_label)

    def longest_word(self, alphabet: Sequence[str], /) -> int | None:
        """Return `max_length`, or the function's own limit if it is an adapter with a lower one."""
        own = getattr(self._function, "longest_word", lambda _: None)(alphabet)
        return min((n for n in (own, self._max_length) if n is not None), default=None)

    def _ask(self, words: list[Word]) -> list[Label]:
        return as_labels(self._function(words), len(words))


def answer_around_empty(
    ask: Callable[[list[Word]], Sequence[Any]], words: Sequence[Sequence[str]], empty: Any
) -> list[Any]:
    """Ask about the words, answering the empty one with `empty` unless that is None."""
    asked = [tuple(word) for word in words if empty is None or len(word)]
    answers = iter(ask(asked) if asked else ())
    return [next(answers) if empty is None or len(word) else empty for word in words]
