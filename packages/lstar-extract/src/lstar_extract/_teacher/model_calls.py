"""Calling a stranger's model: batches that keep to the budget, and checks on what comes back."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from .._base.codes import Code, Codec
from .._base.errors import ExtractionError
from .._base.protocols import Word
from .budget import Budget, BudgetSpent

T = TypeVar("T")

_LARGEST_BATCH = 4096
_SECONDS_PER_CALL = 0.5


class Batcher:
    """Cuts words into calls of the model, and counts them against the budget.

    Under a time limit a call is sized, from the last one's speed, to take half a second. Without
    one the clock is never read for a decision: a batch's shape can move a network's rounding, and
    with it the automaton.
    """

    def __init__(self, codec: Codec, budget: Budget) -> None:
        self._codec = codec
        self._budget = budget
        self._words_per_call = self._symbols_per_call = 1.0
        self._quickest = math.inf

    def calls(
        self, function: Callable[[list[Word]], T], codes: Sequence[Code]
    ) -> Iterator[tuple[Sequence[Code], T]]:
        """Yield each batch with the function's answer, until done or `BudgetSpent`."""
        budget, done = self._budget, 0
        while done < len(codes):
            budget.tick()
            if budget.queries_left < 1:
                raise BudgetSpent("queries")
            batch = codes[done : done + int(min(_LARGEST_BATCH, budget.queries_left))]
            batch = self.affordable(batch)
            done += len(batch)
            yield batch, self.call(function, batch)

    def call(self, function: Callable[[list[Word]], T], batch: Sequence[Code]) -> T:
        """Make one call with exactly this batch, whatever is left of the budget."""
        words = self._codec.decode(batch)
        self._budget.queries += len(batch)
        self._budget.model_calls += 1
        started = time.monotonic()
        answer = call_model(function, words)
        self._pace(batch, time.monotonic() - started)
        return answer

    def affordable(self, batch: Sequence[Code]) -> Sequence[Code]:
        """Return the head of `batch` that one call has time for: at least one word."""
        if math.isinf(self._budget.seconds_left):
            return batch
        hurry = min(1.0, max(self._budget.seconds_left / _SECONDS_PER_CALL, 0.1))
        batch = batch[: max(1, int(hurry * self._words_per_call))]
        while len(batch) > 1 and (excess := _symbols(batch) / (hurry * self._symbols_per_call)) > 1:
            batch = batch[: max(1, int(len(batch) / excess))]
        return batch

    def _pace(self, batch: Sequence[Code], seconds: float) -> None:
        """Cap both words and symbols, as a model may charge for either."""
        # The quickest call so far stands for the fixed cost, which no smaller batch would save.
        self._quickest = min(self._quickest, seconds)
        fitting = _SECONDS_PER_CALL / max(seconds - self._quickest, 1e-9)
        # Grow gently, as one quick call may mislead.
        factor = min(fitting, 8 if 8 * seconds < _SECONDS_PER_CALL else 2)
        words, symbols = factor * len(batch), factor * _symbols(batch)
        if factor >= 1:
            words, symbols = max(words, self._words_per_call), max(symbols, self._symbols_per_call)
        self._words_per_call, self._symbols_per_call = words, symbols


def _symbols(batch: Sequence[Code]) -> int:
    """Count an end mark too, so that the empty word is not free."""
    return sum(map(len, batch)) + len(batch)


def call_model(function: Callable[[list[Word]], T], words: list[Word]) -> T:
    """Call the model, and turn whatever it raises into an error that shows the input."""
    first, count = words[0], len(words)
    try:
        answer = function(words)
        # A generator raises only when it is read.
        return cast(T, list(answer)) if isinstance(answer, Iterator) else answer
    except ExtractionError:
        raise
    except Exception as error:
        hint = ""
        if hasattr(function, "forward"):
            hint = " If it takes tensors, wrap it in TorchModule or HuggingFaceClassifier."
        elif () in words:
            hint = (
                " The batch holds the empty word: if the model cannot take that, give its label "
                "with FunctionModel(model, empty_label=...) or its adapter's empty_label."
            )
        raise ExtractionError(
            f"The model raised {type(error).__name__}: {error}. It was given a list of words, "
            f"each a tuple of symbols: {count} in all, starting with {first!r}.{hint}"
        ) from error


def as_labels(answer: Any, count: int) -> list[Any]:
    """Return a model's answer to `count` words as a list with one entry for each."""
    if hasattr(answer, "tolist"):
        answer = answer.tolist()
    if isinstance(answer, str | bytes | Mapping | set) or not hasattr(answer, "__iter__"):
        raise ExtractionError(
            f"The model returned {answer!r:.80} for a list of words. It must return a "
            "sequence with one label for each word: try lambda words: [f(w) for w in words]."
        )
    labels = list(answer)
    if len(labels) != count:
        raise ExtractionError(
            f"The model returned {len(labels)} labels for a batch of {count}. It must return "
            "exactly one label for each word, in order."
        )
    return labels
