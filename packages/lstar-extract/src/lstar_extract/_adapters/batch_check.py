"""A check that a module's answer for a word does not depend on the other words of its batch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._base.errors import ExtractionError
from .._base.protocols import Word
from .._teacher.model_calls import call_model
from .encoding import Words
from .inference import alike

if TYPE_CHECKING:
    from torch import Tensor

_WORDS, _WORDS_FOR_CLASSES, _LENGTH = 8, 48, 5
# Of the differences between words. Rounding stays below it, even in a quantised module.
_TOLERATED = 0.1


class BatchCheck:
    """`scores` gives the module's outputs for some words, in their order."""

    def __init__(self, scores: Callable[[list[Word]], Tensor]) -> None:
        self._scores = scores
        self._passed = False

    def on_alphabet(self, alphabet: Sequence[str], longest: int | None) -> None:
        shape = _WORDS_FOR_CLASSES, min(_LENGTH, longest or _LENGTH)
        rows = np.random.default_rng(0).integers(len(alphabet), size=shape).tolist()
        if not self._passed:
            call_model(self._compare, [tuple(alphabet[i] for i in row) for row in rows])
            self._passed = True

    def on_words(self, words: Words) -> None:
        """For an adapter that is called by itself, and so has been told no alphabet."""
        if self._passed:
            return
        by_length = defaultdict(list)
        for word in filter(len, words):
            by_length[len(word)].append(tuple(word))
        if len(batch := max(by_length.values(), key=len, default=[])) > 1:
            self._compare(batch[:_WORDS_FOR_CLASSES])
            self._passed = len(set(batch)) >= _WORDS

    def _compare(self, words: list[Word]) -> None:
        import torch

        together = self._scores(words)
        # One class says less than scores do, so it takes more words to show a leak.
        places = range(len(words))
        if together.is_floating_point():
            places = places[:: max(1, len(words) // _WORDS)]
        alone = torch.cat([self._scores([words[i]]) for i in places])
        batched = together[list(places)]
        if alone.numel() == batched.numel():
            alone = alone.reshape(batched.shape)
            gap = (alone.double() - batched.double()).nan_to_num().abs().max()
            spread = (together.double() - together[0].double()).nan_to_num().abs().max()
            if alike(alone, batched) or gap <= _TOLERATED * spread:
                return
        if alike(together, self._scores(words)):  # a random module is another fault
            raise ExtractionError(
                "The module's output for a word depends on the other words of its batch. Most "
                "likely it reads tokens as [T, B], as torch's recurrent and transformer layers do "
                "without batch_first=True, while it is given [B, T]. In that case pass "
                "forward=lambda tokens, lengths: module(tokens.T), and return the batch first."
            )
