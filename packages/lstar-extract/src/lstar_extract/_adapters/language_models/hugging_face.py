"""Hugging Face causal language models, on a chosen set of tokens and after a prompt."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, final

from ..._base.errors import ExtractionError, require_count, require_modules
from ..architecture import longest_input, vocabulary_size
from ..loading import open_causal_model, open_tokenizer
from ..tokenizing import TextEncoding
from .base import LanguageModel, Scored, Tokens, token_ids
from .decoder import Decoder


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
        separator: The text before each symbol, the first included.
        end: The text of the token that ends a word, such as "." and with no separator added, or
            its id. By default it is the model's end-of-text token.
        max_length: The most symbols of a word. Such models seldom end one by themselves.
        device: Where to load a model given by name or folder; by default a GPU if there is one.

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
        end: str | int | None = None,
        max_length: int = 16,
        device: str | None = None,
    ) -> None:
        require_modules("HuggingFaceLanguageModel", "torch", "transformers")
        require_count("max_length", max_length, 1)
        model = open_causal_model(model, device)
        has_text = isinstance(end, str) or (isinstance(prompt, str) and prompt)
        if has_text or tokenizer is not None or not isinstance(symbols, Mapping):
            tokenizer = open_tokenizer(tokenizer, model)
        self._tokenizer = tokenizer
        if not isinstance(symbols, Mapping):
            text = TextEncoding(tokenizer, separator, "{}", closed=False)
            symbols = {symbol: text.next_token(symbol, "symbol") for symbol in symbols}
        special = model.config.get_text_config() if tokenizer is None else tokenizer
        opening = _opening(prompt, separator, tokenizer, special)
        room = (longest_input(model, tokenizer) or len(opening) + max_length) - len(opening)
        if room < 1:
            raise ExtractionError(
                f"The prompt has {len(opening):,} tokens, and the model takes "
                f"{len(opening) + room:,}. Shorten it, to leave room for a word."
            )
        if isinstance(end, str):
            end = _single_token(tokenizer, end)
        end = getattr(special, "eos_token_id", None) if end is None else end
        super().__init__(model, symbols, opening, end, min(max_length, room))
        size = vocabulary_size(model)
        if size is not None and (last := max(*opening, *symbols.values(), *self._end)) >= size:
            raise ExtractionError(f"The token id {last} is not among the model's {size}.")
        self._decoder = Decoder(model, self._opening, min(max_length, room))
        self.max_batch = self._decoder.most_words

    def describe(self, word: Sequence[str], /) -> str:
        """Return the model's input for this word as a line of text, to check it by eye."""
        if self._tokenizer is None:
            return super().describe(word)
        text = self._tokenizer.decode([*self._opening, *self._encoding([word])[0]])
        ending = f", and {self._tokenizer.decode(self._end)!r} ends a word" if self._end else ""
        return f"text {text!r}{ending}"

    def _forget(self) -> None:
        self._decoder.forget()

    def _logits(self, prefixes: list[Tokens]) -> Scored:
        return self._decoder.logits(prefixes)


def _opening(
    prompt: str | Sequence[int], separator: str, tokenizer: Any, special: Any
) -> list[int]:
    if not isinstance(prompt, str):
        return token_ids(prompt, "A prompt that is no text")
    if separator.isspace() and prompt.endswith(separator):
        raise ExtractionError(
            f"The prompt ends with {separator!r}, and each symbol's token begins with that "
            "separator. Take it off the prompt, or the model would read it twice."
        )
    if prompt:
        return TextEncoding(tokenizer, separator, "{}", closed=False).opened(prompt)
    for name in "bos_token_id", "eos_token_id":
        if (token := getattr(special, name, None)) is not None:
            return token_ids(token, name)[:1]
    raise ExtractionError("The model has no start token to put before a word. Give it a prompt.")


def _single_token(tokenizer: Any, text: str) -> int:
    """As it follows other text, since some tokenizers put a space before the first."""
    lead, whole = tokenizer(["a", "a" + text], add_special_tokens=False)["input_ids"]
    alone = tokenizer(text, add_special_tokens=False)["input_ids"]
    ids = whole[len(lead) :] if whole[: len(lead)] == lead else alone
    if len(ids) != 1 or (ids == [tokenizer.unk_token_id] and text != tokenizer.unk_token):
        raise ExtractionError(
            f"end must be one token, and {text!r} is {tokenizer.convert_ids_to_tokens(ids)}."
        )
    return int(ids[0])
