"""A Hugging Face classifier with the tokenizer of its symbols, and the folder that holds them."""

import json
import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    PreTrainedModel,
    PreTrainedTokenizerFast,
)

from seq_models._base.errors import ModelError, require_choice, require_count
from seq_models._files.tensor_files import write_atomically
from seq_models.hf._architectures import LAYOUTS
from seq_models.hf._examples import by_length
from seq_models.hf._settings import ClassifierConfig
from seq_models.hf._vocabulary import CLS, PAD, SEP, Vocabulary

FORMAT_VERSION = 1
RECORD_KEY = "seq_models"  # the entry of config.json that only this package reads
_CONFIG = "config.json"
_TOKENIZER = "tokenizer_config.json"
_WEIGHTS = "model.safetensors"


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
        _write_folder(Path(folder), self.model, self.tokenizer)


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
    require_choice("architecture", architecture, tuple(LAYOUTS))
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
        **{name: getattr(config, own) for name, own in LAYOUTS[architecture].options.items()},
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
    weights, record = _read_folder(Path(folder))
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


def _write_folder(folder: Path, model: PreTrainedModel, tokenizer: PreTrainedTokenizerFast) -> None:
    """Stage every file first, so that a full disk fails before anything is replaced."""
    if folder.exists() and not folder.is_dir():
        raise ModelError(f"{folder} is a file. A classifier is saved as a folder.")
    if (folder / _CONFIG).exists() and _record(folder) is None:
        raise ModelError(f"{folder} holds another program's {_CONFIG}. Choose another folder.")
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Inside an existing folder, which may be a mount point: a rename cannot cross file systems.
    near = folder if folder.exists() else folder.parent
    with tempfile.TemporaryDirectory(dir=near, prefix=".", suffix=".partial") as scratch:
        drafts, staged = Path(scratch, "drafts"), Path(scratch, "staged")
        tokenizer.save_pretrained(drafts)
        files = {path.name: path.read_bytes() for path in drafts.iterdir()}
        # Version 5 of transformers writes a class name that version 4 lacks. Both know this one.
        settings = json.loads(files[_TOKENIZER]) | {"tokenizer_class": "PreTrainedTokenizerFast"}
        files[_TOKENIZER] = json.dumps(settings, indent=2).encode()
        # The model's own save_pretrained would draw a progress bar.
        files[_WEIGHTS] = safetensors.torch.save(model.state_dict(), metadata={"format": "pt"})
        files[_CONFIG] = model.config.to_json_string().encode()
        for name, content in files.items():
            write_atomically(staged / name, content)
        if not folder.exists():
            staged.rename(folder)
            return
        # New weights for the same model take one rename. Otherwise the config goes first and
        # comes back last, so that no mixture of two models ever opens.
        if not all(_holds(folder / name, files[name]) for name in files.keys() - {_WEIGHTS}):
            (folder / _CONFIG).unlink(missing_ok=True)
        for name in files:
            (staged / name).replace(folder / name)


def _read_folder(folder: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The weights, and the record that `build_classifier` put in the config."""
    record = _record(folder)
    if record is None:
        raise ModelError(
            f"{folder} has no {_CONFIG} written by Classifier.save. Check the path; open other "
            "Hugging Face models with from_pretrained."
        )
    if record.get("format_version") != FORMAT_VERSION:
        raise ModelError(
            f"{folder} holds a classifier of format version {record.get('format_version')!r}, and "
            f"this release reads version {FORMAT_VERSION}. Upgrade seq-models."
        )
    try:
        return safetensors.torch.load((folder / _WEIGHTS).read_bytes()), record
    except (OSError, safetensors.SafetensorError) as error:
        raise ModelError(f"{folder / _WEIGHTS} is missing or damaged ({error}).") from error


def _record(folder: Path) -> dict[str, Any] | None:
    try:
        record = json.loads((folder / _CONFIG).read_bytes())[RECORD_KEY]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return record if isinstance(record, dict) else None


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content
