"""Hugging Face causal language models, on a chosen set of tokens and after a prompt.

The truth is one plain pass over the prompt and the prefix. Two short cuts save most of its cost: a
pass answers all prefixes of its word, and cached keys and values make a sampled symbol cost one
token. Both are held against the plain pass as they go, and are given up if they differ from it.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, final

from .._base.errors import ExtractionError, require_count, require_modules
from .checkpoints import (
    causal_call,
    longest_input,
    open_causal_model,
    open_tokenizer,
    vocabulary_size,
)
from .language_models import LanguageModel, Scored, Tokens, passes, token_ids
from .running import alike, device_of, tokens_per_batch
from .tokenizing import TextEncoding

if TYPE_CHECKING:
    from torch import Tensor

_CACHE_BYTES = 1 << 29  # of one length; a step holds up to four such caches
_MOST_WORDS = 512
# Checks on samples would miss a rare difference, so only these architectures use their cache.
_EXACT_CACHE = {
    *("gpt2", "gpt_neox", "gptj", "opt", "llama", "mistral", "qwen2", "qwen3", "gemma", "gemma2"),
    *("gemma3_text", "phi", "phi3", "olmo", "olmo2", "smollm3", "granite", "stablelm"),
}
_ANSWERS_PER_CHECKED_TOKEN = 8


@final
class HuggingFaceLanguageModel(LanguageModel):
    """A causal language model, restricted to some tokens.

    The probabilities of the symbols and the end are scaled to sum to 1, and the result says how
    much the other tokens had. Needs the `hf` extra.

    Args:
        model: A hub name, a folder or a model object, loaded as by `HuggingFaceClassifier`.
        symbols: Texts that are one token each after `separator`. Or a mapping to token ids.
        tokenizer: A hub name, a folder or a tokenizer object; by default the model's own.
        prompt: The text, or the token ids, before every word. Without one, a word follows the
            tokenizer's start token.
        separator: The text between two symbols. It also comes before the first, unless the prompt
            is empty, ends in white space or a special token, or is a chat prompt.
        end: The text of the token that ends a word, such as "." and with no separator added, or
            its id, or a list of those. By default, all the model's end-of-text tokens.
        max_length: The most symbols of a word. Such models seldom end one by themselves.
        device: Where to load a model given by name or folder; by default a GPU if there is one.
        name: Vouches for the model's code, so that a cache is trusted. Change it with the code.

    Raises:
        ExtractionError: If the model or tokenizer cannot be loaded, a symbol or the end is not
            one token, or the prompt leaves no room for a word.
    """

    def __init__(
        self,
        model: Any,
        symbols: Sequence[str] | Mapping[str, int],
        tokenizer: Any = None,
        *,
        prompt: str | Sequence[int] = "",
        separator: str = " ",
        end: str | int | Sequence[str | int] | None = None,
        max_length: int = 16,
        device: str | None = None,
        name: str | None = None,
    ) -> None:
        require_modules("HuggingFaceLanguageModel", "torch", "transformers")
        require_count("max_length", max_length, 1)
        model = open_causal_model(model, device)
        ends = list(end) if isinstance(end, list | tuple) else [] if end is None else [end]
        has_text = any(isinstance(given, str) and given for given in (prompt, *ends))
        text, first = None, {}
        if has_text or tokenizer is not None or not isinstance(symbols, Mapping):
            tokenizer = open_tokenizer(tokenizer, model.config)
            text = TextEncoding(tokenizer, separator, "{}", closed=False)
        self._tokenizer, opening = tokenizer, _opening(prompt, separator, text, model)
        if text and not isinstance(symbols, Mapping):
            symbols = {symbol: text.next_token(symbol, "symbol") for symbol in symbols}
            lead = prompt if isinstance(prompt, str) else tokenizer.decode(opening)
            if not lead or text.gap_after(lead) != separator:
                gap = text.gap_after(lead) if lead else ""
                own = {s: tuple(text.answer_tokens(lead, gap, s, "symbol")) for s in symbols}
                first = {s: tokens for s, tokens in own.items() if tokens != (symbols[s],)}
        taken = len(opening) + max(map(len, first.values()), default=1) - 1
        limit = longest_input(model.config, tokenizer, model) or taken + max_length
        if limit <= taken:
            raise ExtractionError(
                f"The prompt has {len(opening):,} tokens, and the model takes {limit:,}. Shorten "
                "it, to leave room for a word."
            )
        max_length = min(max_length, limit - taken)
        ids = [_end_token(text, e) if text and isinstance(e, str) else e for e in ends]
        end = [i for given in ids for i in token_ids(given, "end")] or _own_ends(model, tokenizer)
        super().__init__(model, symbols, opening, end or None, max_length, name)
        size, used = vocabulary_size(model), self._encoding([list(symbols)])[0]
        if size is not None and (last := max(*opening, *used, *self._end)) >= size:
            raise ExtractionError(f"The token id {last} is not among the model's {size}.")
        self._first, self._decoder = first, Decoder(model, self._opening, taken + max_length)
        self.max_batch = self._decoder.most_words

    def describe(self, word: Sequence[str], /) -> str:
        """Return the model's input for this word as a line of text, to check it by eye."""
        if self._tokenizer is None:
            return super().describe(word)
        text = self._tokenizer.decode([*self._opening, *self._tokens([word])[0]])
        ends = " or ".join(repr(self._tokenizer.decode([token])) for token in self._end)
        return f"text {text!r}" + (f", and {ends} ends a word" if ends else "")

    def _notes(self) -> list[str]:
        differed = (
            "A cached or shared pass of the model differed from its plain pass, so from then on "
            "each prefix had a plain pass. Earlier answers were compared with it only in part."
        )
        return super()._notes() + [differed] * self._decoder.differed

    def _forget(self) -> None:
        self._decoder.forget()

    def _logits(self, prefixes: list[Tokens]) -> Scored:
        return self._decoder.logits(prefixes)


def _opening(
    prompt: str | Sequence[int], separator: str, text: TextEncoding | None, model: Any
) -> list[int]:
    if not isinstance(prompt, str):
        return token_ids(prompt, "A prompt that is no text")
    if separator.isspace() and prompt.endswith(separator):
        raise ExtractionError(
            f"The prompt ends with {separator!r}, and each symbol's token begins with that "
            "separator. Take it off the prompt, or the model would read it twice."
        )
    if text and (tokens := text.opened(prompt)):
        return tokens
    special = text.tokenizer if text else model.config.get_text_config()
    for name in "bos_token_id", "eos_token_id":
        if (token := getattr(special, name, None)) is not None:
            return token_ids(token, name)[:1]
    raise ExtractionError("The model has no start token to put before a word. Give it a prompt.")


def _end_token(text: TextEncoding, end: str) -> int:
    """As it follows other text, since some tokenizers put a space before the first."""
    ids, tokenizer = text.following("a", end), text.tokenizer
    if len(ids) != 1 or (ids == [tokenizer.unk_token_id] and end != tokenizer.unk_token):
        raise ExtractionError(
            f"end must be one token, and {end!r} is {tokenizer.convert_ids_to_tokens(ids)}."
        )
    return ids[0]


def _own_ends(model: Any, tokenizer: Any) -> list[int]:
    """A configuration's single id may be its class's default, so the tokenizer must know it."""
    ends: list[int] = []
    for source in tokenizer, model.config.get_text_config(), getattr(model, "generation_config", 0):
        given = getattr(source, "eos_token_id", None)
        if isinstance(given, list | tuple):
            ends += given
        elif given is not None and (tokenizer is None or given in tokenizer.all_special_ids):
            ends.append(given)
    return ends


class Decoder:
    """Call `logits` under `evaluating`. One call should hold at most `most_words` prefixes."""

    def __init__(self, model: Any, opening: Tokens, most_tokens: int) -> None:
        self._model, self._opening, self.differed = model, opening, False
        self._call = causal_call(model)
        config = model.config.get_text_config()
        layers = getattr(config, "num_hidden_layers", 12)
        per_word = 8 * getattr(config, "hidden_size", 1024) * layers * most_tokens
        self.most_words = max(1, min(_CACHE_BYTES // per_word, _MOST_WORDS))
        # Past its original length, LongRoPE turns all positions otherwise, the earlier ones too.
        rope: Any = getattr(config, "rope_parameters", getattr(config, "rope_scaling", 0)) or {}
        key = "original_max_position_embeddings"
        original: Any = getattr(config, key, 0) or rope.get(key, 0)
        self._only_plain = "long_factor" in rope and most_tokens > original
        stock = type(model).forward.__module__.startswith("transformers.")
        patched = "forward" in vars(model) and not hasattr(model, "_hf_hook")
        self._caches = config.model_type in _EXACT_CACHE and stock and not patched
        self.forget()

    def forget(self) -> None:
        """Drop what was computed with the weights as they were."""
        self._prompt: Any = None
        self._kept: dict[int, tuple[list[Tokens], Any]] = {}
        self._checked: set[object] = set()
        self._unchecked = 0

    def logits(self, prefixes: list[Tokens]) -> Scored:
        if not self._only_plain:
            for places, logits in self._quickly(prefixes):
                if not self._agrees([prefixes[place] for place in places], logits):
                    self._only_plain = self.differed = True
                    break
                yield places, logits
        if self._only_plain:
            yield from self._passes(prefixes, shared=False)

    def _agrees(self, prefixes: list[Tokens], logits: Tensor) -> bool:
        """Check the first prefix of each length and of each last token, and a share of the rest."""
        rows = []
        for row, prefix in enumerate(prefixes):
            traits, cost = {len(prefix), prefix[-1:]}, len(self._opening) + len(prefix)
            self._unchecked += 1
            if not traits <= self._checked or self._unchecked > _ANSWERS_PER_CHECKED_TOKEN * cost:
                self._checked |= traits
                self._unchecked = 0
                rows.append(row)
        kind = self._model.dtype  # some models give float32 logits from coarser weights
        return all(
            alike(plain.to(kind), logits[[rows[place] for place in places]].to(kind))
            for places, plain in self._passes([prefixes[row] for row in rows], shared=False)
        )

    def _quickly(self, prefixes: list[Tokens]) -> Scored:
        if not self._caches:
            return self._passes(prefixes, shared=True)
        if self._prompt is None and len(self._opening) > 1:
            # The prompt's last token is left for each word to read.
            self._prompt = self._call(self._tensor([self._opening[:-1]]), 1, None, True)[1]
        if len(prefixes) <= self.most_words and len(set(map(len, prefixes))) == 1:
            return self._of_one_length(prefixes)
        return self._passes(prefixes, shared=True, after_prompt=True)

    def _passes(
        self, prefixes: list[Tokens], *, shared: bool, after_prompt: bool = False
    ) -> Scored:
        def forward(tokens: Tensor, kept: int) -> Tensor:
            cache = self._after_prompt(len(tokens)) if after_prompt else None
            return self._call(tokens, kept, cache, after_prompt)[0]

        most = tokens_per_batch(device_of(self._model)) // 4  # each has V logits
        most = min(most, 2 * self.most_words) if after_prompt else most
        opening = self._opening[-1:] if after_prompt else self._opening
        return passes(forward, self._model, opening, prefixes, most, shared=shared)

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
                tokens = [word[-1:] for word in words]
                before = _selected(cache, [rows[word[:-1]] for word in words])
            else:
                tokens = [self._opening[-1:] + word for word in words]
                before = self._after_prompt(len(words))
            logits, after = self._call(self._tensor(tokens), 1, before, True)
            self._keep(words, after)
            yield places, logits[:, -1]

    def _keep(self, words: list[Tokens], cache: Any) -> None:
        import torch

        earlier, stored = self._kept.get(len(words[0]), ([], None))
        if earlier and len(earlier) + len(words) <= self.most_words:
            for ours, theirs in zip(cache.layers, stored.layers, strict=True):
                ours.keys = torch.cat([theirs.keys, ours.keys])
                ours.values = torch.cat([theirs.values, ours.values])
            words = earlier + words
        self._kept[len(words[0])] = words, cache

    def _after_prompt(self, count: int) -> Any:
        return _selected(self._prompt, [0] * count) if len(self._opening) > 1 else None

    def _tensor(self, rows: Sequence[Tokens]) -> Tensor:
        import torch

        return torch.tensor(rows, device=device_of(self._model))


def _selected(cache: Any, rows: list[int]) -> Any:
    """A new cache of these rows. The model extends the one that it is given in place."""
    chosen = copy.copy(cache)
    chosen.layers = list(map(copy.copy, cache.layers))
    for layer in chosen.layers:
        layer.keys, layer.values = layer.keys[rows], layer.values[rows]
    return chosen
