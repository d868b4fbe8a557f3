"""Calling a stranger's model: batches that keep to the budget, and checks on what comes back."""

import math
import operator
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from .._base.codes import Code, Codec
from .._base.errors import ExtractionError
from .._base.protocols import Word
from .budget import Budget, BudgetSpent

T = TypeVar("T")

_LARGEST_BATCH = 4096
_SECONDS_PER_CALL = 0.5
_GROWTH = 16
_WARY_GROWTH = 3
# Below this, the cost of a call is lost in the learner's own.
_MEASURABLE_SECONDS = 2e-4
_OWN_SECONDS_PER_WORD = 5e-6


class _Call(NamedTuple):
    seconds: float
    words: int
    symbols: int


class Batcher:
    """Cuts words into calls of the model, and counts them against the budget.

    The quickest call so far stands for the fixed cost, which no smaller batch would save. Under a
    time limit, a call gets as many words as add half a second to that, or as double it if it is
    longer. Without one the clock is never read for a decision: a batch's shape can move a
    network's rounding, and with it the automaton.
    """

    def __init__(
        self, codec: Codec, budget: Budget, max_batch: int | None = None, *, labels: bool = True
    ) -> None:
        self._labels = labels
        self._codec = codec
        self._budget = budget
        self.largest = min(max_batch or _LARGEST_BATCH, _LARGEST_BATCH)
        self._words_per_call = self._symbols_per_call = 1.0
        self._quickest = _Call(math.inf, 0, 0)
        self._all = _Call(0.0, 0, 0)
        self._count = 0

    @property
    def fixed_seconds(self) -> float:
        return self._quickest.seconds if self._count else 0.0

    @property
    def call_cost(self) -> float | None:
        """How many words take as long as a call does; None where that is not measured."""
        if not self._budget.timed or self._count < 2 or self.fixed_seconds < _MEASURABLE_SECONDS:
            return None
        beyond = self._all.seconds - (self._count - 1) * self.fixed_seconds
        per_word = beyond / self._all.words + _OWN_SECONDS_PER_WORD
        return min(max(self.fixed_seconds / per_word - 1, 0), self.largest)

    def head(self, codes: Sequence[Code], start: int) -> Sequence[Code]:
        """Return the largest batch from `start` on that the queries allow, or raise."""
        self._budget.tick()
        if self._budget.queries_left < 1:
            raise BudgetSpent("queries")
        return codes[start : start + int(min(self.largest, self._budget.queries_left))]

    def calls(
        self, function: Callable[[list[Word]], T], codes: Sequence[Code]
    ) -> Iterator[tuple[Sequence[Code], T]]:
        """Yield each batch with the function's answer, until done or `BudgetSpent`."""
        done = 0
        while done < len(codes):
            batch = self.affordable(self.head(codes, done))
            done += len(batch)
            self._budget.queries += len(batch)
            yield batch, self.send(function, batch)

    def send(self, function: Callable[[list[Word]], T], batch: Sequence[Code]) -> T:
        """Make one call with exactly this batch, and charge the budget no query for it."""
        self._budget.queries_sent += len(batch)
        self._budget.model_calls += 1
        started = time.monotonic()
        answer = call_model(function, self._codec.decode(batch), labels=self._labels)
        self._pace(_Call(time.monotonic() - started, len(batch), _symbols(batch)))
        return answer

    def affordable(self, batch: Sequence[Code]) -> Sequence[Code]:
        """Return the head of `batch` that one call has time for: at least one word."""
        if not self._budget.timed:
            return batch[: self.largest]
        hurry = min(1.0, max(self._budget.seconds_left / self._allowance, 0.1))
        batch = batch[: min(max(1, int(hurry * self._words_per_call)), self.largest)]
        while len(batch) > 1 and (excess := _symbols(batch) / (hurry * self._symbols_per_call)) > 1:
            batch = batch[: max(1, int(len(batch) / excess))]
        return batch

    @property
    def _allowance(self) -> float:
        return max(_SECONDS_PER_CALL, self.fixed_seconds)

    def _pace(self, call: _Call) -> None:
        """Cap both words and symbols, as a model may charge for either."""
        base = self._quickest
        if self._count:  # The first call often warms the model up.
            self._all = _Call(*map(operator.add, self._all, call))
        self._count += 1
        self._quickest = min(base, call)
        extra, added = call.seconds - base.seconds, call.words - base.words
        if _GROWTH * call.seconds < _SECONDS_PER_CALL:
            factor = float(_GROWTH)
        elif added <= 0:
            factor = min(1.0, self._allowance / max(extra, 1e-9))
        elif extra < -call.seconds / 4:
            factor = _WARY_GROWTH
        else:
            fitting = base.words + added * self._allowance / max(extra, 1e-9)
            factor = min(fitting / call.words, _GROWTH)
        words, symbols = factor * call.words, factor * call.symbols
        if factor >= 1:
            words, symbols = max(words, self._words_per_call), max(symbols, self._symbols_per_call)
        self._words_per_call, self._symbols_per_call = words, symbols


def _symbols(batch: Sequence[Code]) -> int:
    """Count an end mark too, so that the empty word is not free."""
    return sum(map(len, batch)) + len(batch)


def call_model(function: Callable[[list[Word]], T], words: list[Word], *, labels: bool = True) -> T:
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
            adapters = "TorchModule or HuggingFaceClassifier" if labels else "TorchLanguageModel"
            hint = f" If it takes tensors, wrap it in {adapters}."
        elif labels and () in words:
            hint = (
                " The batch holds the empty word: if the model cannot take that, give its label "
                "with FunctionModel(model, empty_label=...) or its adapter's empty_label."
            )
        elif isinstance(error, IndexError | RuntimeError) and (longest := max(map(len, words))):
            hint = (
                f" The longest has {longest:,} symbols: if the model has a longest input, give "
                "its adapter max_length."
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
