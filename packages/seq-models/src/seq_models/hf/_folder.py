"""A classifier's folder: the layout of `save_pretrained`, written so that it is never half done."""

import json
import tempfile
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from seq_models._base.errors import ModelError
from seq_models._files.tensor_files import write_atomically

FORMAT_VERSION = 1
RECORD_KEY = "seq_models"  # the entry of config.json that only this package reads
_CONFIG = "config.json"
_TOKENIZER = "tokenizer_config.json"
_WEIGHTS = "model.safetensors"


def write_folder(folder: Path, model: PreTrainedModel, tokenizer: PreTrainedTokenizerFast) -> None:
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


def read_folder(folder: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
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
