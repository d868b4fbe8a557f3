"""A digest of what decides a network's answers, so that a cache can tell its model from others.

It reads every weight once, and is the same on any device, in any mode and in any process.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from .._base.protocols import Fingerprint
from .readout import Readout

if TYPE_CHECKING:
    from torch import Tensor, nn


def fingerprint_of(adapter: str, module: nn.Module, readout: Readout, *settings: object) -> str:
    """Return the adapter's name with a digest of the weights, the readout and JSON `settings`."""
    import torch

    names = None if readout.names is None else list(readout.names)
    threshold = None if readout.threshold is None else float(readout.threshold)
    digest = hashlib.sha256(json.dumps([names, threshold, settings], default=str).encode())
    # The weights' names are left out, as wrappers such as torch.compile change them.
    for tensor in _tensors(module.state_dict().values()):
        digest.update(f"{tensor.dtype}{list(tensor.shape)}".encode())
        if not tensor.is_meta:  # offloaded weights have a shape only
            dense = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
            flat = torch.empty(dense.numel(), dtype=dense.dtype, device="cpu")
            flat.copy_(dense.reshape(-1))
            digest.update(flat.view(torch.uint8).numpy().data)  # numpy has no bfloat16
    text = f"{adapter}:{digest.hexdigest()[:32]}"
    return Fingerprint.named(None, text, text)


def _tensors(values: Iterable[object]) -> Iterator[Tensor]:
    """Quantised layers keep their weights in tuples, beside values that are no tensors."""
    import torch

    for value in values:
        if isinstance(value, tuple | list):
            yield from _tensors(value)
        elif isinstance(value, torch.Tensor):
            yield value
