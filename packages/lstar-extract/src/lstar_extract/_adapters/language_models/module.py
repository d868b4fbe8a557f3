"""Any causal torch module that returns logits at every position."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, final

from ..._base.errors import ExtractionError, require_count, require_modules
from ..._base.protocols import Word
from ..._teacher.model_calls import call_model
from ..encoding import probe_words
from ..inference import alike, check_module, device_of, evaluating, tokens_per_batch
from ..readout import output_tensor
from .base import LanguageModel, Scored, Tokens, token_ids
from .passes import shared_passes

if TYPE_CHECKING:
    from torch import Tensor, nn


@final
class TorchLanguageModel(LanguageModel):
    """A causal torch module, run on its own device in evaluation mode and left as it was.

    The probabilities of the alphabet and the end are scaled to sum to 1, and the result says how
    much the other tokens had. Needs the `torch` extra.

    Args:
        module: The module.
        encoding: The tokens in the order of their ids, or a mapping from symbol to id.
        start: The id of the token before every word, or a list of ids, such as a prompt.
        end: The id of the token that ends a word. Without one, words never end.
        forward: Takes int64 tokens [B, T] to logits [B, T, V]; by default the module itself. A
            tuple is read by its first item.
        max_length: The most tokens that the module takes, `start` included.

    Raises:
        ExtractionError: If a setting is malformed.
    """

    def __init__(
        self,
        module: nn.Module,
        encoding: Sequence[str] | Mapping[str, int],
        *,
        start: int | Sequence[int],
        end: int | None = None,
        forward: Callable[[Tensor], Any] | None = None,
        max_length: int | None = None,
    ) -> None:
        require_modules("TorchLanguageModel", "torch")
        check_module(module, "TorchLanguageModel")
        opening = token_ids(start, "start")
        if max_length is not None:
            require_count("max_length", max_length, len(opening))
            max_length -= len(opening)
        super().__init__(module, encoding, opening, end, max_length)
        self._call = forward or module

    def longest_word(self, alphabet: Sequence[str], /) -> int | None:
        """Return the most symbols that a word may have, or None if there is no limit.

        Raises:
            ExtractionError: If a symbol has no token of its own, or the logits at a position
                depend on later tokens or on the other words of the batch.
        """
        longest = super().longest_word(alphabet)
        if longest != 0:
            call_model(self._check_causal, probe_words(alphabet, longest)[-2:])
        return longest

    def _logits(self, prefixes: list[Tokens]) -> Scored:
        device = device_of(self._module)
        most = 2 * tokens_per_batch(device)
        return shared_passes(self._forward, self._opening, prefixes, device, most)

    def _forward(self, tokens: Tensor, _: int = 0) -> Tensor:
        logits = output_tensor(self._call(tokens), "[words, positions, tokens]")
        if logits.ndim != 3 or logits.shape[:2] != tokens.shape:
            raise ExtractionError(
                f"The model returned shape {list(logits.shape)} for tokens {list(tokens.shape)}. "
                "It must return logits at every position, [words, positions, tokens]."
            )
        return logits

    def _check_causal(self, words: list[Word]) -> None:
        import torch

        rows = [[*self._opening, *row] for row in self._encoding(words)]
        tokens, cut = torch.tensor(rows, device=device_of(self._module)), len(self._opening)
        with evaluating(self._module):
            whole = self._forward(tokens)
            if not alike(whole[-1:], self._forward(tokens[-1:])):
                raise ExtractionError(
                    "A word's logits depend on the other words of its batch. The module must take "
                    "the batch first, [words, positions]: look for batch_first=False."
                )
            if not alike(whole[:, :cut], self._forward(tokens[:, :cut])):
                raise ExtractionError(
                    "The logits at a position depend on later tokens, so the module is no causal "
                    "language model. Give its attention a causal mask."
                )
