"""Calling a stranger's model: batches that keep to the budget, and checks on what comes back."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from ._budget import Budget, BudgetSpent
from ._codes import Code, Codec
from ._errors import ExtractionError
from ._protocols import Label, Word

T = TypeVar("T")

_LARGEST_BATCH = 4096
_SECONDS_PER_CALL = 0.5
# The symbols that a model's special tokens and its work per word are taken to cost.
_WORD_COST = 4


class Batcher:
    """Cuts words into calls of the model, and counts them against the budget.

    Under a time limit a call is sized, from the last one's speed, to take half a second. Without
    one the clock is never read for a decision: a batch's shape can move a network's rounding, and
    with it the automaton.
    """

    def __init__(self, codec: Codec, budget: Budget) -> None:
        self._codec = codec
        self._budget = budget
        self._cost_per_call = 1.0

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
        self._pace(_cost(batch), time.monotonic() - started)
        return answer

    def affordable(self, batch: Sequence[Code]) -> Sequence[Code]:
        """Return the head of `batch` that one call has time for: at least one word."""
        if math.isinf(self._budget.seconds_left):
            return batch
        hurry = min(1.0, max(self._budget.seconds_left / _SECONDS_PER_CALL, 0.1))
        while len(batch) > 1 and (excess := _cost(batch) / (hurry * self._cost_per_call)) > 1:
            batch = batch[: max(1, int(len(batch) / excess))]
        return batch

    def _pace(self, cost: int, seconds: float) -> None:
        """Aim the next call at the target time; grow gently, as one fast call may mislead."""
        fitting = cost * min(_SECONDS_PER_CALL / max(seconds, 1e-9), 8)
        if seconds > 2 * _SECONDS_PER_CALL:
            self._cost_per_call = fitting
        elif seconds > _SECONDS_PER_CALL:
            # Still within a second: a model with a large cost per call would gain nothing from
            # smaller batches, and may well afford larger ones.
            self._cost_per_call = max(self._cost_per_call, cost * 2 * _SECONDS_PER_CALL / seconds)
        else:
            self._cost_per_call = max(self._cost_per_call, 2 * cost, fitting)


def _cost(batch: Sequence[Code]) -> int:
    return sum(map(len, batch)) + _WORD_COST * len(batch)


def call_model(function: Callable[[list[Word]], T], words: list[Word]) -> T:
    """Call the model, and turn whatever it raises into an error that shows the input."""
    first, count = words[0], len(words)
    try:
        return function(words)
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
            f"The model raised {type(error).__name__}: {error}. It was given a list of {count} "
            f"words, each a tuple of symbols, starting with {first!r}.{hint}"
        ) from error


def as_labels(answer: Any, count: int) -> list[Any]:
    """Return a model's answer to `count` words as a list with one entry for each."""
    if hasattr(answer, "tolist"):
        answer = answer.tolist()
    if isinstance(answer, str | bytes | Mapping | set) or not hasattr(answer, "__iter__"):
        raise ExtractionError(
            f"The model returned {answer!r:.80} for a list of {count} words. It must return a "
            "sequence with one label for each word: try lambda words: [f(w) for w in words]."
        )
    labels = list(answer)
    if len(labels) != count:
        raise ExtractionError(
            f"The model returned {len(labels)} labels for {count} words. It must return exactly "
            "one label for each word, in order."
        )
    return labels


def plain_label(label: Any, word: Word) -> Label:
    """Return a label as a plain Python value, or raise if it cannot name a class."""
    if hasattr(label, "tolist"):
        label = label.tolist()
    if label is None or isinstance(label, bool):
        return label
    if isinstance(label, str):
        return str.__str__(label)
    if isinstance(label, int) or (isinstance(label, float) and label.is_integer()):
        return int(label)
    if isinstance(label, float) and math.isnan(label):
        raise ExtractionError(
            f"The model returned NaN for the word {word!r}. It must give every word a label; "
            "check its weights and how it treats such a word."
        )
    raise ExtractionError(
        f"The model returned {label!r:.80} for the word {word!r}, but a label is a bool, an int or "
        "a str. If that is a score, return the class instead: a threshold or an argmax."
    )
