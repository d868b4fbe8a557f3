"""Tensor files: safetensors with a JSON record in the header, so one rename commits both."""

import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from seq_models._base.errors import ModelError

FORMAT_VERSION = 1
_HEADER_KEY = "seq_models"


def write_atomically(path: Path, content: bytes) -> None:
    """Leave either the old file or the whole new one, whenever the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_tensors(
    path: Path, kind: str, tensors: Mapping[str, Tensor], record: Mapping[str, Any]
) -> None:
    """Store tensors and a JSON record as a file of the given kind. Raises OSError."""
    header = json.dumps({"kind": kind, "format_version": FORMAT_VERSION, **record})
    # Copies, because safetensors refuses tensors that share memory, as tied weights do.
    copies = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    write_atomically(path, safetensors.torch.save(copies, metadata={_HEADER_KEY: header}))


def read_tensors(
    path: Path, kind: str, *earlier_kinds: str
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the record of a file that `write_tensors` stored as this kind."""
    if not path.is_file():
        raise ModelError(f"{path}: there is no such file.")
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            record = json.loads((file.metadata() or {}).get(_HEADER_KEY, "null"))
            names = file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise ModelError(f"{path} is damaged, or is not a safetensors file ({error}).") from error
    if not isinstance(record, dict) or record.get("kind") not in (kind, *earlier_kinds):
        raise ModelError(f"{path} is not a {kind} file written by seq-models.")
    if record.get("format_version") != FORMAT_VERSION:
        raise ModelError(
            f"{path} has format version {record.get('format_version')!r}, and this release reads "
            f"version {FORMAT_VERSION}. Upgrade seq-models."
        )
    return tensors, record
