"""What the adapters of language models share: from logits over tokens to rows over symbols."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._base.errors import ExtractionError
from ..._base.protocols import Rows, Word
from ..encoding import TableEncoding, Words
from ..fingerprint import fingerprint_of
from ..inference import evaluating, precision_notes
from ..readout import Readout

if TYPE_CHECKING:
    from torch import Tensor, nn

Tokens = tuple[int, ...]
Scored = Iterator[tuple[Sequence[int], "Tensor"]]
"""Places in a list of prefixes, each with the logits that follow that prefix."""


class LanguageModel:
    """A subclass gives the logits after prefixes. `opening` holds the tokens before every word."""

    def __init__(
        self,
        module: nn.Module,
        encoding: Sequence[str] | Mapping[str, int],
        opening: Sequence[int],
        end: int | None,
        max_length: int | None,
    ) -> None:
        self._module, self._encoding = module, TableEncoding(encoding)
        self._opening, self._max_length = tuple(opening), max_length
        self._end = [] if end is None else token_ids(end, "end")[:1]
        self.alphabet = tuple(s for s in encoding if self._encoding([[s]])[0] != self._end)
        """The symbols, in the order of the columns that a call returns."""

    def __call__(self, words: Words, /) -> Rows:
        """Return the distribution after each prefix: over `alphabet`, with the end last."""
        try:
            self._forget()
            return self._predict(self.alphabet, list(map(tuple, words)))[0]
        finally:
            self._forget()

    def longest_word(self, alphabet: Sequence[str], /) -> int | None:
        """Return the most symbols that a word may have, or None if there is no limit.

        Raises:
            ExtractionError: If a symbol has no token, or that of another symbol or of the end.
        """
        self._encoding.measure(alphabet)
        if ending := [symbol for symbol in alphabet if symbol not in self.alphabet]:
            raise ExtractionError(
                f"The symbol {ending[0]!r} is the token that ends a word. Leave it out of the "
                "alphabet, or give the adapter another end."
            )
        return self._max_length

    def describe(self, word: Sequence[str], /) -> str:
        """Return the model's input for this word as a line of text, to check it by eye."""
        return f"token ids {[*self._opening, *self._encoding([word])[0]]}"

    def fingerprint(self) -> str:
        """Return a digest of the weights as they are now, and of the tokens. A cache keeps it."""
        settings = self._encoding.identity(), self._opening, self._end
        return fingerprint_of(type(self).__name__, self._module, Readout(), *settings)

    def _is_coarse(self) -> bool:
        return bool(self._notes())

    def _forget(self) -> None:
        """Drop any states that are kept between calls: the weights may be about to change."""

    def _logits(self, prefixes: list[Tokens]) -> Scored:
        raise NotImplementedError

    def _predict(self, alphabet: Sequence[str], words: Sequence[Word], /) -> tuple[Rows, Rows]:
        columns = self._encoding([alphabet])[0] + self._end
        rows, outside = np.zeros((len(words), len(alphabet) + 1)), np.zeros(len(words))
        with evaluating(self._module):
            for places, logits in self._logits(list(map(tuple, self._encoding(words)))):
                _check(logits, columns)
                logits = logits.float()
                ours = logits[:, columns]
                inside = (ours.logsumexp(dim=1) - logits.logsumexp(dim=1)).cpu().double()
                rows[places, : len(columns)] = ours.cpu().double().softmax(dim=1).numpy()
                outside[places] = -inside.clamp(max=0).expm1().numpy() + 0.0
        return rows, outside

    def _notes(self) -> list[str]:
        return precision_notes(self._module, "distribution")


def token_ids(tokens: object, name: str) -> list[int]:
    """Return one token id or several as a list, or raise."""
    given = tokens.tolist() if hasattr(tokens, "tolist") else tokens
    ids: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    if not ids or not all(isinstance(i, Integral) and int(i) >= 0 for i in ids):
        raise ExtractionError(f"{name} must be given as token ids, not as {tokens!r:.80}.")
    return list(map(int, ids))


def _check(logits: Tensor, columns: list[int]) -> None:
    if logits.ndim != 2 or not logits.is_floating_point():
        raise ExtractionError(
            f"The model returned {logits.dtype} of shape {list(logits.shape)}, but must return a "
            "logit for each token of its vocabulary."
        )
    if not 0 <= min(columns) <= max(columns) < logits.shape[1]:
        raise ExtractionError(
            f"The model returned {logits.shape[1]} logits a position, but the encoding and the end "
            f"use the token ids {min(columns)} to {max(columns)}. Logit i must be that of token i."
        )
    sums = logits.float().sum(dim=1)
    if bool((logits >= 0).all() and ((sums - 1).abs() < 1e-3).all()) and len(logits) > 1:
        raise ExtractionError(
            "The model returned probabilities, and the adapter needs logits. Leave out the "
            "softmax, or take its logarithm."
        )
