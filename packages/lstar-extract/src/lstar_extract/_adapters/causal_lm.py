"""Hugging Face causal language models, as classifiers by their next token."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, final

from .._base.errors import ExtractionError, require_modules
from .._base.protocols import Label
from .architecture import longest_input, vocabulary_size
from .encoding import EncodeWord, Encoding, FunctionEncoding, refuse_collisions
from .loading import open_causal_model, open_tokenizer
from .network import Network
from .network_adapter import NetworkAdapter
from .readout import Readout
from .tokenizing import TextEncoding

if TYPE_CHECKING:
    from torch import Tensor


@final
class CausalLanguageModel(NetworkAdapter):
    """A causal language model, which labels a word with the likeliest next of some candidates.

    Works with every method but `whitebox`. Needs the `hf` extra.

    Args:
        model: A hub name, a folder or a model object, loaded as by `HuggingFaceClassifier`.
        candidates: The texts that may come next, which are also the labels. Each must be one
            token where it follows the prompt. Or a mapping from labels to token ids.
        tokenizer: A hub name, a folder or a tokenizer object; by default the model's own.
        separator: The text between two symbols. It also comes before a candidate, unless the
            template ends in white space or a special token, or is the tokenizer's chat template.
        template: The prompt around the word, such as "Review: {}. Sentiment:".
        encode: Instead of a tokenizer, a function from a word to all its token ids. Then
            `candidates` must be a mapping.
        empty_label: The label of the empty word, which the model is then never asked. Needed
            where neither the template nor the tokenizer puts a token before the word.
        device: Where to load a model given by name or folder; by default a GPU if there is one.

    Raises:
        ExtractionError: If the model or tokenizer cannot be loaded, or the candidates are not
            two or more distinct single tokens.
    """

    def __init__(
        self,
        model: Any,
        candidates: Sequence[str] | Mapping[Label, int],
        tokenizer: Any = None,
        *,
        separator: str = " ",
        template: str = "{}",
        encode: EncodeWord | None = None,
        empty_label: Label | None = None,
        device: str | None = None,
    ) -> None:
        require_modules("CausalLanguageModel", "torch", "transformers")
        self._model = model = open_causal_model(model, device)
        encoding: Encoding
        if encode is None:
            tokenizer = open_tokenizer(tokenizer, model)
            encoding = TextEncoding(tokenizer, separator, template, closed=False)
            if not isinstance(candidates, Mapping):
                candidates = {text: encoding.next_token(text) for text in candidates}
        else:
            encoding = FunctionEncoding.instead_of_text(encode, tokenizer, separator, template)
        self._columns = _token_ids(candidates, vocabulary_size(model))
        accepted = inspect.signature(model.forward).parameters
        savings = {"logits_to_keep": 1, "use_cache": False}
        self._options = {name: value for name, value in savings.items() if name in accepted}
        network = Network(
            module=model,
            encoding=encoding,
            forward=self._forward,
            readout=Readout(list(candidates)),
            padding=None,
            max_tokens=longest_input(model, tokenizer),
            vocabulary_size=vocabulary_size(model),
            columns=self._columns,
        )
        super().__init__(network, empty_label)

    def _forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        if not tokens.shape[1]:
            raise ExtractionError(
                "The empty word gives the language model no token to go on from. Give the "
                "adapter empty_label, or a template that puts some text before the word."
            )
        mask = tokens.new_ones(tokens.shape)
        logits: Tensor = self._model(input_ids=tokens, attention_mask=mask, **self._options)[0]
        return logits[:, -1, self._columns]


def _token_ids(candidates: object, size: int | None) -> list[int]:
    if not isinstance(candidates, Mapping):
        raise ExtractionError("With encode, candidates must map each label to its token id.")
    if len(candidates) < 2:
        raise ExtractionError(f"Give two or more different candidates, not {list(candidates)}.")
    for label, token in candidates.items():
        if not isinstance(token, int) or token < 0 or (size is not None and token >= size):
            raise ExtractionError(
                f"The candidate {label!r} has the token id {token!r}, which the model lacks."
            )
    refuse_collisions({label: [token] for label, token in candidates.items()}, "candidates")
    return list(candidates.values())
