"""The test, validation and training words: sampled from the model, or given and walked through it.

Words come in waves, so that each symbol of a wave is one batch. Waves are sized to end within the
budget. One that is cut short counts as far as it got, and the result says so.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from typing import Literal

import numpy as np

from .._base.codes import Code, Ints
from .._base.protocols import Model, Predictor
from .._course import shares
from .._course.split import encoded, origin_of_tests, shuffled
from .._teacher.budget import BudgetSpent
from .._teacher.distributions import PrefixOracle

Part = Literal["test", "validation", "training"]

_LONGEST_SAMPLED = 100
_LONGEST_GIVEN = 2000
_FIRST_WAVE = 20
_GROWTH = 12
_WIDEST_WAVE = 4096
_MOST_WORDS = 20_000
_TURNS: tuple[Part, ...] = ("test", "training", "validation", "training", "training")


class Words:
    """`paths` holds each word of a part as the oracle's nodes of its prefixes, with repeats."""

    def __init__(
        self,
        oracle: PrefixOracle,
        words: Iterable[Sequence[str]] | None,
        test_words: Iterable[Sequence[str]] | None,
        rng: np.random.Generator,
    ) -> None:
        self._oracle, self._rng = oracle, rng
        self.paths: dict[Part, list[Ints]] = {"test": [], "validation": [], "training": []}
        self._notes: list[str] = []
        self._cut = self._impossible = self._unfinished = 0
        limit = _LONGEST_GIVEN if oracle.longest is None else oracle.longest
        self._longest = min(limit, _LONGEST_SAMPLED)
        self._given = None if words is None else self._encoded(words, "words", limit)
        self._tests = None if test_words is None else self._encoded(test_words, "test_words", limit)
        drawn = (
            f"words sampled from the model, with repeats, and cut off at {self._longest} symbols"
        )
        self.test_source = origin_of_tests(words, test_words, drawn)
        self._wanted = len(self._given or ()) + len(self._tests or ())
        self._walked = self._drawn = self._paid = 0
        self.short_of: Literal["time", "queries"] | None = None
        """The budget that ended the last waves before the words ran out."""

    @property
    def notes(self) -> list[str]:
        notes = list(self._notes)
        if self._walked < self._wanted:
            notes.append(f"The budget allowed {self._walked:,} of the {self._wanted:,} words.")
        if self._impossible:
            notes.append(
                f"{self._impossible:,} of the given words take a step to which the model gives a "
                "probability of 0. They were read up to that step."
            )
        if self._unfinished:
            notes.append(
                f"The run stopped, or its budget ran out, while {self._unfinished:,} test words "
                "were being read. They count up to there, so short prefixes weigh too much."
            )
        if self._cut:
            notes.append(
                f"{self._cut:,} of the {self._drawn:,} sampled words had not ended after "
                f"{self._longest} symbols, and were cut off there."
            )
        return notes

    def gather(self) -> None:
        """Fill all three parts, as far as the budget allows."""
        turns = _TURNS
        if self._tests is not None:
            turns = _TURNS[1:]
            with self._oracle.budget.share(**shares.GIVEN_TEST_PREFIXES):
                self._waves(("test",), self._tests)
        self._waves(turns, self._given)

    def add_training(self) -> None:
        """Spend what is left of the budget on more training words."""
        self._waves(("training",), self._given)

    def _encoded(self, words: Iterable[Sequence[str]], name: str, limit: int) -> list[Code]:
        codes = encoded(self._oracle, words, name)
        limit = min(limit, _LONGEST_GIVEN)
        if long := sum(len(code) > limit for code in codes):
            self._notes.append(f"{long:,} of {name} were read only up to {limit:,} symbols.")
        return [code[:limit] for code in shuffled(codes, self._rng)]

    def _waves(self, turns: Sequence[Part], given: list[Code] | None) -> None:
        """Use up the given words, or else sample."""
        budget, parts = self._oracle.budget, cycle(turns)
        try:
            while count := self._wave_size(turns, given):
                before, wave = budget.queries, list(islice(parts, count))
                if given is None:
                    self._sample(wave)
                else:
                    self._walk(wave, given[:count])
                    del given[:count]
                self._paid += budget.queries - before
        except BudgetSpent as spent:
            self.short_of = spent.reason
        else:
            self.short_of = None

    def _wave_size(self, turns: Sequence[Part], given: list[Code] | None) -> int:
        budget, done = self._oracle.budget, self._walked + self._drawn
        left = _MOST_WORDS - self._drawn if given is None else len(given)
        if not left:
            return 0
        if not self.paths[turns[0]]:
            longest = self._longest if given is None else max(map(len, given[:_FIRST_WAVE]))
            return int(min(left, _FIRST_WAVE, max(budget.queries_left / (longest + 1), len(turns))))
        affordable = 0.9 * budget.affordable_queries * done / max(self._paid, 1)
        if affordable < max(min(left, done / 20), 1):
            raise BudgetSpent(
                "time" if budget.affordable_queries < budget.queries_left else "queries"
            )
        # An adapter keeps the states of one batch, and goes on from those.
        widest = self._oracle.batcher.largest if self._oracle.is_network else _WIDEST_WAVE
        return int(min(left, _GROWTH * done, affordable, widest))

    def _sample(self, parts: list[Part]) -> None:
        oracle, end = self._oracle, len(self._oracle.codec.letters)
        nodes = np.full((len(parts), self._longest + 1), -1, np.intp)
        nodes[:, 0], live, whole = 0, np.arange(len(parts)), False
        try:
            for length in range(self._longest + 1):
                bounds = oracle.rows[nodes[live, length]].cumsum(axis=1)
                draws = self._rng.random((len(live), 1)) * bounds[:, -1:]
                symbols = (bounds <= draws).sum(axis=1)
                live, symbols = live[symbols < end], symbols[symbols < end]
                if not len(live) or length == self._longest:
                    break
                steps = zip(nodes[live, length].tolist(), symbols.tolist(), strict=True)
                nodes[live, length + 1] = oracle.extend(
                    [oracle.codes[n] + chr(s) for n, s in steps]
                )
            self._cut += len(live)
            whole = True
        finally:
            self._drawn += len(parts)
            self._file(parts, [row[row >= 0] for row in nodes], whole)

    def _walk(self, parts: list[Part], codes: list[Code]) -> None:
        oracle, whole = self._oracle, False
        try:
            self._impossible += int((oracle.follow(codes) < 0).sum())
            self._walked += len(codes)
            whole = True
        finally:
            paths = (oracle.find([code[:n] for n in range(len(code) + 1)]) for code in codes)
            self._file(parts, [path[path >= 0] for path in paths], whole)

    def _file(self, parts: list[Part], paths: list[Ints], whole: bool) -> None:
        scored = (path for part, path in zip(parts, paths, strict=True) if part != "training")
        self._oracle.confirm(self._oracle.codes[node] for path in scored for node in path)
        # A few more held-out words are not worth the bias of their missing ends.
        holds_out = whole or 4 * parts.count("test") > len(self.paths["test"])
        for part, path in zip(parts, paths, strict=True):
            if holds_out or part == "training":
                self.paths[part].append(path)
                self._unfinished += part == "test" and not whole


@contextmanager
def forgetting(model: Model) -> Iterator[None]:
    """An adapter's kept states must not outlive a call, as its weights may change."""
    forget: Callable[[], None] = model._forget if isinstance(model, Predictor) else lambda: None
    forget()
    try:
        yield
    finally:
        forget()
