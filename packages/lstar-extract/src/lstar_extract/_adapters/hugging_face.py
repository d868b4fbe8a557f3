"""Hugging Face models as classifiers: by their own head, or by their likeliest next token."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, final

from .._base.errors import ExtractionError, require_modules
from .._base.protocols import Label
from .batching import Padding
from .checkpoints import (
    causal_call,
    longest_input,
    open_causal_model,
    open_classifier,
    open_tokenizer,
    vocabulary_size,
)
from .encoding import EncodeWord, FunctionEncoding, refuse_collisions
from .head import LinearClassifier
from .layers import hidden_states
from .network import Network
from .readout import Readout, output_rows
from .tokenizing import TextEncoding

if TYPE_CHECKING:
    from torch import Tensor

# Right padding under a mask leaves these models' scores alone. It changes those of others, such
# as FNet and ConvBERT, so every other model gets batches of one length.
_SAFE_TO_PAD = {"albert", "bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta"}


@final
class HuggingFaceClassifier(LinearClassifier):
    """A Hugging Face sequence classifier, which labels a word with its own label names.

    A model with a single logit labels a word True where that logit is positive. Works with every
    method but `whitebox`. Needs the `hf` extra.

    Args:
        model: A hub name, a folder or a model object. Only safetensors weights are loaded, in
            float32, and never remote code.
        tokenizer: A hub name, a folder or a tokenizer object; by default the model's own.
        separator: The text between two symbols.
        template: The text around the word, such as "The film was {}.".
        encode: Instead of a tokenizer, a function from a word to all its token ids, special
            tokens included.
        empty_label: The label of the empty word, which the model is then never asked.
        device: Where to load a model given by name or folder; by default a GPU if there is one.
            A model object runs where it is.
        name: Vouches for the model's code, so that a cache is trusted. Change it with the code.

    Raises:
        ExtractionError: If the model or tokenizer cannot be loaded, or the model is not a
            trained classifier with one label for each input.
    """

    _may_mix_its_batch = False

    def __init__(
        self,
        model: Any,
        tokenizer: Any = None,
        *,
        separator: str = " ",
        template: str = "{}",
        encode: EncodeWord | None = None,
        empty_label: Label | None = None,
        device: str | None = None,
        name: str | None = None,
    ) -> None:
        require_modules("HuggingFaceClassifier", "torch", "transformers")
        model = open_classifier(model, device)
        config, padding = model.config, None
        self._config = config.get_text_config()
        encoding, max_tokens = _encoding(model, tokenizer, separator, template, encode, True)
        self._text = encoding if isinstance(encoding, TextEncoding) else None
        if config.model_type in _SAFE_TO_PAD:
            # The wider the model, the fewer tokens are worth the fixed cost of one more call.
            padding = Padding(config.pad_token_id or 0, slack=max(16, 8192 // config.hidden_size))
        network = Network(
            module=model,
            encoding=encoding,
            forward=self._forward,
            readout=_readout(config),
            padding=padding,
            max_tokens=max_tokens,
            vocabulary_size=vocabulary_size(model),
        )
        super().__init__(network, empty_label, name)

    def _read_layers(self, tokens: Tensor, lengths: Tensor) -> dict[str, Tensor]:
        # transformers calls a head `score` where it reads the last token, and not the first.
        return hidden_states(
            -1 if hasattr(self._module, "score") else 0,
            self._module,
            self._forward,
            tokens,
            lengths,
        )

    def _forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        import torch

        count, width = tokens.shape
        inputs = {"input_ids": tokens}
        if lengths[-1] < width:
            inputs["attention_mask"] = (torch.arange(width) < lengths[:, None]).to(tokens)
        if self._text and (types := self._text.token_types(lengths.tolist())):
            inputs["token_type_ids"] = tokens.new_tensor(types)
        with _batches_allowed(self._config):
            return output_rows(self._module(**inputs), count)


@final
class CausalLanguageModel(LinearClassifier):
    """A causal language model, which labels a word with the likeliest next of some candidates.

    Works with every method but `whitebox`, and needs the `hf` extra. The arguments that are not
    listed are those of `HuggingFaceClassifier`.

    Args:
        candidates: The texts that may come next, which are also the labels. Each must be one
            token where it follows the prompt. Or, as `encode` needs, a mapping to token ids.
        separator: The text between two symbols. It also comes before a candidate, unless the
            template ends in white space or a special token, or is the tokenizer's chat template.
        empty_label: The label of the empty word, which the model is then never asked. Needed
            where neither the template nor the tokenizer puts a token before the word.

    Raises:
        ExtractionError: If the model or tokenizer cannot be loaded, or the candidates are not
            two or more distinct single tokens.
    """

    _may_mix_its_batch = False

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
        name: str | None = None,
    ) -> None:
        require_modules("CausalLanguageModel", "torch", "transformers")
        model = open_causal_model(model, device)
        encoding, max_tokens = _encoding(model, tokenizer, separator, template, encode, False)
        if isinstance(encoding, TextEncoding) and not isinstance(candidates, Mapping):
            candidates = {text: encoding.next_token(text) for text in candidates}
        self._columns = _token_ids(candidates, vocabulary_size(model))
        self._call = causal_call(model)
        network = Network(
            module=model,
            encoding=encoding,
            forward=self._forward,
            readout=Readout(list(candidates)),
            max_tokens=max_tokens,
            vocabulary_size=vocabulary_size(model),
            columns=self._columns,
        )
        super().__init__(network, empty_label, name)

    def _read_layers(self, tokens: Tensor, lengths: Tensor) -> dict[str, Tensor]:
        return hidden_states(-1, self._module, self._forward, tokens, lengths)

    def _forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        if not tokens.shape[1]:
            raise ExtractionError(
                "The empty word gives the language model no token to go on from. Give the "
                "adapter empty_label, or a template that puts some text before the word."
            )
        return self._call(tokens, 1)[0][:, -1, self._columns]


def _encoding(
    model: Any, tokenizer: Any, separator: str, template: str, encode: Any, closed: bool
) -> tuple[TextEncoding | FunctionEncoding, int | None]:
    """Also gives the most tokens that the model takes."""
    if encode is None:
        tokenizer = open_tokenizer(tokenizer, model.config)
        text = TextEncoding(tokenizer, separator, template, closed=closed)
        return text, longest_input(model.config, tokenizer, model)
    if tokenizer is not None or separator != " " or template != "{}":
        raise ExtractionError(
            "encode gives all of a word's token ids, so tokenizer, separator and template "
            "would be ignored. Give either encode or those."
        )
    return FunctionEncoding(encode), longest_input(model.config, None, model)


def _readout(config: Any) -> Readout:
    # transformers calls binary cross-entropy "multi-label", even on a single logit.
    several = config.problem_type == "multi_label_classification" and config.num_labels > 1
    if several or config.problem_type == "regression":
        raise ExtractionError(
            f"This model was trained for {config.problem_type}, so its best score is no label. "
            "Use TorchModule, with a threshold and a forward that picks one score."
        )
    if config.num_labels == 1:
        return Readout(threshold=0.0)
    return Readout([name for _, name in sorted(config.id2label.items())])


@contextmanager
def _batches_allowed(config: Any) -> Iterator[None]:
    """A GPT-style classifier without a pad token refuses batches, even of one length."""
    if getattr(config, "pad_token_id", 0) is not None:
        yield
        return
    config.pad_token_id = -1
    try:
        yield
    finally:
        config.pad_token_id = None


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
