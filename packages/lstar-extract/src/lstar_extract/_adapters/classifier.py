"""Hugging Face sequence classifiers."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, final

from .._base.errors import ExtractionError, require_modules
from .._base.protocols import Label
from .architecture import longest_input, padding_for, vocabulary_size
from .encoding import EncodeWord, Encoding, FunctionEncoding
from .loading import open_model, open_tokenizer
from .network import Network
from .network_adapter import NetworkAdapter
from .readout import Readout, output_rows
from .tokenizing import TextEncoding

if TYPE_CHECKING:
    from torch import Tensor


@final
class HuggingFaceClassifier(NetworkAdapter):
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

    Raises:
        ExtractionError: If the model or tokenizer cannot be loaded, or the model is not a
            trained classifier with one label for each input.
    """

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
    ) -> None:
        require_modules("HuggingFaceClassifier", "torch", "transformers")
        self._model = model = open_model(model, "AutoModelForSequenceClassification", device)
        self._config = model.config.get_text_config()
        self._text: TextEncoding | None = None
        encoding: Encoding
        if encode is None:
            tokenizer = open_tokenizer(tokenizer, model)
            encoding = self._text = TextEncoding(tokenizer, separator, template)
        else:
            encoding = FunctionEncoding.instead_of_text(encode, tokenizer, separator, template)
        network = Network(
            module=model,
            encoding=encoding,
            forward=self._forward,
            readout=_readout(model),
            padding=padding_for(model),
            max_tokens=longest_input(model, tokenizer),
            vocabulary_size=vocabulary_size(model),
        )
        super().__init__(network, empty_label)

    def _forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        import torch

        count, width = tokens.shape
        inputs = {"input_ids": tokens}
        if lengths[-1] < width:
            inputs["attention_mask"] = (torch.arange(width) < lengths[:, None]).to(tokens)
        if self._text and (types := self._text.token_types(lengths.tolist())):
            inputs["token_type_ids"] = tokens.new_tensor(types)
        with _batches_allowed(self._config):
            return output_rows(self._model(**inputs), count)


def _readout(model: Any) -> Readout:
    config, kind = model.config, type(model).__name__
    if type(model).__module__.startswith("transformers.") and "SequenceClassif" not in kind:
        raise ExtractionError(
            f"{kind} is not a sequence classifier. Load it with AutoModelForSequenceClassification,"
            " or use CausalLanguageModel for a language model and TorchModule for anything else."
        )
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
