"""A Hugging Face classifier together with the tokenizer of its symbols."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    PreTrainedModel,
    PreTrainedTokenizerFast,
)

from seq_models._base.errors import ModelError, require_choice, require_count
from seq_models.hf._architectures import OPTIONS
from seq_models.hf._examples import by_length
from seq_models.hf._folder import FORMAT_VERSION, RECORD_KEY, read_folder, write_folder
from seq_models.hf._settings import ClassifierConfig
from seq_models.hf._vocabulary import CLS, PAD, SEP, Vocabulary


@dataclass(frozen=True, eq=False)
class Classifier:
    """What `build_classifier` and `load_classifier` return.

    `model` is a plain `...ForSequenceClassification`, in evaluation mode. `tokenizer` reads
    `separator.join(word)`, gives one token per symbol and adds [CLS] and [SEP]. `separator` is a
    space unless a symbol holds one.
    """

    architecture: str
    symbols: tuple[str, ...]
    separator: str
    config: ClassifierConfig
    model: PreTrainedModel = field(repr=False)
    tokenizer: PreTrainedTokenizerFast = field(repr=False)

    @torch.no_grad()
    def predict(self, words: Sequence[Sequence[str]]) -> NDArray[np.int64]:
        """The class of each word, [N]. Raises ModelError for an unknown symbol or a long word."""
        encoded = Vocabulary(self.symbols, self.config.max_length).encode(words)
        classes = np.empty(len(encoded), np.int64)
        for rows, tokens in by_length(encoded):
            classes[rows] = self.model(tokens.to(self.model.device)).logits.argmax(1).cpu().numpy()
        return classes

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder that `from_pretrained` opens, for the model and for the tokenizer.

        An earlier classifier there is replaced, and other files stay. Raises ModelError if the
        folder holds another program's config.json, and OSError if it cannot be written.
        """
        write_folder(Path(folder), self.model, self.tokenizer)


def build_classifier(
    architecture: str,
    symbols: Iterable[str],
    config: ClassifierConfig | None = None,
    *,
    seed: int = 0,
) -> Classifier:
    """An untrained "bert", "albert" or "distilbert" for words over `symbols`, on the CPU.

    Raises ModelError for another architecture, and for empty or repeated symbols.
    """
    require_choice("architecture", architecture, tuple(OPTIONS))
    require_count("seed", seed, 0)
    config = config or ClassifierConfig()
    vocabulary = Vocabulary(symbols, config.max_length)
    record = {
        "format_version": FORMAT_VERSION,
        "architecture": architecture,
        "symbols": list(vocabulary.symbols),
        "separator": vocabulary.separator,
        "config": asdict(config),
    }
    layout = AutoConfig.for_model(
        architecture,
        vocab_size=vocabulary.size,
        max_position_embeddings=config.max_length + 2,
        num_labels=config.num_labels,
        initializer_range=config.init_scale,
        pad_token_id=PAD,
        bos_token_id=CLS,
        eos_token_id=SEP,
        **OPTIONS[architecture](config),
        **{RECORD_KEY: record},
    )
    # Built without storage, because transformers would draw from the global generator.
    with torch.device("meta"):
        model = AutoModelForSequenceClassification.from_config(layout)  # type: ignore[no-untyped-call]
    model.config.architectures = [type(model).__name__]
    model.to_empty(device="cpu").eval()
    _initialize(model, config.init_scale, torch.Generator().manual_seed(int(seed)))
    tokenizer = vocabulary.tokenizer()
    return Classifier(
        architecture, vocabulary.symbols, vocabulary.separator, config, model, tokenizer
    )


def load_classifier(folder: str | os.PathLike[str]) -> Classifier:
    """Open what `Classifier.save` wrote, on the CPU. Raises ModelError for anything else."""
    weights, record = read_folder(Path(folder))
    try:
        config = ClassifierConfig(**record["config"])
        classifier = build_classifier(record["architecture"], record["symbols"], config)
        classifier.model.load_state_dict(weights)
    except (KeyError, TypeError, RuntimeError, ModelError) as error:
        raise ModelError(f"{folder} holds a damaged classifier ({error!r}).") from error
    return classifier


@torch.no_grad()
def _initialize(model: nn.Module, scale: float, generator: torch.Generator) -> None:
    """BERT's initialisation: normal matrices, zero biases, identity norms, a zero [PAD] row."""
    for name, weight in sorted(model.named_parameters()):
        if weight.ndim > 1:
            weight.normal_(0, scale, generator=generator)
        else:
            weight.fill_(0 if name.endswith(".bias") else 1)
        if name.endswith("word_embeddings.weight"):
            weight[PAD] = 0
    for name, buffer in model.named_buffers():
        buffer[:] = torch.arange(buffer.shape[-1]) if name.endswith("position_ids") else 0
