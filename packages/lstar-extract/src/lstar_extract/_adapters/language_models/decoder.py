"""Running a Hugging Face model on prefixes, with its cache of keys and values where it has one.

The prompt is read once. Sampling asks for prefixes that are one symbol longer than the last ones,
and each of those then costs one token.
"""

from __future__ import annotations

import copy
import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..inference import device_of, tokens_per_batch
from .base import Scored, Tokens
from .passes import shared_passes

if TYPE_CHECKING:
    from torch import Tensor

_CACHE_BYTES = 1 << 29  # of one length; a step holds up to four such caches
_MOST_WORDS = 512
_CACHE_NAMES = ("cache", "past_key_values")  # older releases of transformers have the second
# Other layers hold recurrent states, or more than keys and values.
_PLAIN_LAYERS = {"DynamicLayer", "DynamicSlidingWindowLayer"}


class Decoder:
    """Call `logits` under `evaluating`. One call should hold at most `most_words` prefixes."""

    def __init__(self, model: Any, opening: Tokens, longest: int) -> None:
        self._model, self._opening = model, opening
        self._accepted = inspect.signature(model.forward).parameters
        self._cache_name = next((n for n in _CACHE_NAMES if n in self._accepted), "")
        config = model.config.get_text_config()
        layers = getattr(config, "num_hidden_layers", 12)
        per_word = 8 * getattr(config, "hidden_size", 1024) * layers * (len(opening) + longest)
        self.most_words = max(1, min(_CACHE_BYTES // per_word, _MOST_WORDS))
        self.forget()

    def forget(self) -> None:
        """Drop what was computed with the weights as they were."""
        self._prompt: Any = None
        self._kept: dict[int, tuple[list[Tokens], Any]] = {}
        self._caches = bool(self._cache_name)

    def logits(self, prefixes: list[Tokens]) -> Scored:
        device = device_of(self._model)
        most = tokens_per_batch(device) // 4  # a position's logits are as long as the vocabulary
        if self._caches and self._prompt is None:
            self._read_prompt()
        if not self._caches:
            yield from shared_passes(self._whole, self._opening, prefixes, device, most)
        elif len(prefixes) <= self.most_words and len(set(map(len, prefixes))) == 1:
            yield from self._of_one_length(prefixes)
        else:
            most = min(most, 2 * self.most_words)
            yield from shared_passes(self._continued, self._opening[-1:], prefixes, device, most)

    def _of_one_length(self, prefixes: list[Tokens]) -> Scored:
        length = len(prefixes[0])
        self._kept = {n: kept for n, kept in self._kept.items() if n in (length - 1, length)}
        parents, cache = self._kept.get(length - 1, ([], None))
        rows = {parent: row for row, parent in enumerate(parents)}
        for stepped in True, False:
            places = [i for i, prefix in enumerate(prefixes) if (prefix[:-1] in rows) == stepped]
            if not (words := [prefixes[place] for place in places]):
                continue
            if stepped:
                before = _selected(cache, [rows[word[:-1]] for word in words])
                output = self._call(self._tensor([word[-1:] for word in words]), 1, before)
            else:
                tokens = self._tensor([self._opening[-1:] + word for word in words])
                output = self._call(tokens, 1, self._after_prompt(len(words)))
            self._keep(words, _cache_of(output))
            yield places, output.logits[:, -1]

    def _keep(self, words: list[Tokens], cache: Any) -> None:
        import torch

        earlier, stored = self._kept.get(len(words[0]), ([], None))
        if earlier and len(earlier) + len(words) <= self.most_words:
            for ours, theirs in zip(cache.layers, stored.layers, strict=True):
                ours.keys = torch.cat([theirs.keys, ours.keys])
                ours.values = torch.cat([theirs.values, ours.values])
            words = earlier + words
        self._kept[len(words[0])] = words, cache

    def _read_prompt(self) -> None:
        """Keep the cache of all but the last token, which each word then reads for itself."""
        output = self._call(self._tensor([self._opening[:-1] or self._opening]), 1, None)
        self._prompt = cache = _cache_of(output)
        self._caches = type(cache).__name__ == "DynamicCache" and all(
            type(layer).__name__ in _PLAIN_LAYERS and layer.keys is not None
            for layer in self._prompt.layers
        )

    def _after_prompt(self, count: int) -> Any:
        return _selected(self._prompt, [0] * count) if len(self._opening) > 1 else None

    def _whole(self, tokens: Tensor, kept: int) -> Tensor:
        logits: Tensor = self._call(tokens, kept, None).logits
        return logits

    def _continued(self, tokens: Tensor, kept: int) -> Tensor:
        logits: Tensor = self._call(tokens, kept, self._after_prompt(len(tokens))).logits
        return logits

    def _tensor(self, rows: Sequence[Tokens]) -> Tensor:
        import torch

        return torch.tensor(rows, device=device_of(self._model))

    def _call(self, tokens: Tensor, kept: int, cache: Any) -> Any:
        before = 0 if cache is None else cache.get_seq_length()
        options = {
            "attention_mask": tokens.new_ones((len(tokens), before + tokens.shape[1])),
            self._cache_name: cache,
            "use_cache": self._caches,
            "logits_to_keep": kept,
        }
        accepted = {name: value for name, value in options.items() if name in self._accepted}
        return self._model(input_ids=tokens, return_dict=True, **accepted)


def _cache_of(output: Any) -> Any:
    return next((value for name, value in output.items() if name in _CACHE_NAMES), None)


def _selected(cache: Any, rows: list[int]) -> Any:
    """A new cache of these rows. The model extends the one that it is given in place."""
    chosen = copy.copy(cache)
    chosen.layers = list(map(copy.copy, cache.layers))
    for layer in chosen.layers:
        layer.keys, layer.values = layer.keys[rows], layer.values[rows]
    return chosen
