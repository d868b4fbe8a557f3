"""Tensor files: safetensors with a JSON record in the header, so one rename commits both."""

import hashlib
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

FORMAT_VERSION = 2  # the checksum of version 1 is optional, and leaves out the record
_HEADER_KEY = "seq_models"
_CHECKSUM = "checksum"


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
    # Copies, because safetensors refuses tensors that share memory, as tied weights do.
    copies = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    fields = {"kind": kind, "format_version": FORMAT_VERSION, **record}
    header = json.dumps(fields | {_CHECKSUM: _checksum(copies, fields)})
    write_atomically(path, safetensors.torch.save(copies, metadata={_HEADER_KEY: header}))


def read_tensors(
    path: Path, kind: str, *earlier_kinds: str
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the record of a file that `write_tensors` stored as this kind."""
    if not path.is_file():
        raise ModelError(f"{path}: there is no such file.")
    tensors, record = _read_whole(path)
    if not isinstance(record, dict) or record.get("kind") not in (kind, *earlier_kinds):
        raise ModelError(f"{path} is not a {kind} file written by seq-models.")
    if record.get("format_version") not in (1, FORMAT_VERSION):
        raise ModelError(
            f"{path} has format version {record.get('format_version')!r}, and this release reads "
            f"versions up to {FORMAT_VERSION}. Upgrade seq-models."
        )
    return tensors, record


def is_damaged(path: str | os.PathLike[str]) -> bool:
    """Whether a model's or a checkpoint's `.safetensors` file is cut short or fails its checksum.

    A missing file is not damaged. Files of version 0.1 have no checksum.
    """
    try:
        _read_whole(Path(path))
    except ModelError as error:
        return not isinstance(error.__cause__, OSError)
    return False


def _read_whole(path: Path) -> tuple[dict[str, Tensor], Any]:
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            record = json.loads(metadata.get(_HEADER_KEY, "null"))
            names = file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise ModelError(f"{path} is damaged, or is not a safetensors file ({error}).") from error
    if isinstance(record, dict):
        stored, first = record.pop(_CHECKSUM, None), record.get("format_version") == 1
        whole = (first and stored is None) or stored == _checksum(
            tensors, None if first else record
        )
    else:  # another program's file, unless the damage is in the record's own key
        whole = not any(f'"{_CHECKSUM}"' in text and '"kind"' in text for text in metadata.values())
    if not whole:
        raise ModelError(
            f"{path} is damaged: it does not match its checksum. Restore it, or delete it to "
            "start over."
        )
    return tensors, record


def _checksum(tensors: Mapping[str, Tensor], record: Mapping[str, Any] | None) -> str:
    digest = hashlib.sha256(b"" if record is None else json.dumps(record).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
