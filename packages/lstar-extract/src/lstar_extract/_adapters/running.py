"""What all adapters of torch modules share: running one where it is, and leaving it as it was."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING

from .._base.errors import ExtractionError, require_modules
from .._base.protocols import Fingerprint
from .function import checked_name

if TYPE_CHECKING:
    import torch
    from torch import Tensor, nn


class TorchAdapter:
    """A module under its user's name."""

    _answer = "label"

    def __init__(self, module: nn.Module, name: str | None) -> None:
        self._module, self._name = module, checked_name(name)

    def fingerprint(self) -> str:
        """Return `name`, and a digest of the adapter's settings and the weights as they are now.

        A cache of answers keeps it. It is the same on any device, and does not cover code.
        """
        import torch

        digest = hashlib.sha256(json.dumps(self._identity(), default=str).encode())
        # The weights' names are left out, as wrappers such as torch.compile change them.
        for tensor in _tensors(self._module.state_dict().values()):
            digest.update(f"{tensor.dtype}{list(tensor.shape)}".encode())
            if not tensor.is_meta:  # offloaded weights have a shape only
                dense = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
                flat = torch.empty(dense.numel(), dtype=dense.dtype, device="cpu")
                flat.copy_(dense.reshape(-1))
                digest.update(flat.view(torch.uint8).numpy().data)  # numpy has no bfloat16
        text = f"{type(self).__name__}:{digest.hexdigest()[:32]}"
        return Fingerprint.named(self._name, text, text)

    def _identity(self) -> object:
        """The labels, the threshold and the other settings, as JSON. Stored caches depend on it."""
        raise NotImplementedError

    def _notes(self) -> list[str]:
        types = {weight.dtype for weight in self._module.parameters() if weight.is_floating_point()}
        short = sorted(str(kind).removeprefix("torch.") for kind in types if kind.itemsize < 4)
        return [
            f"The model has {kind} weights. At that precision a word's {self._answer} may depend "
            f"on the batch that it is asked in. For {self._answer}s that can be repeated, convert "
            "it with model.float()."
            for kind in short[:1]
        ]


def _tensors(values: Iterable[object]) -> Iterator[Tensor]:
    """Quantised layers keep their weights in tuples, beside values that are no tensors."""
    import torch

    for value in values:
        if isinstance(value, tuple | list):
            yield from _tensors(value)
        elif isinstance(value, torch.Tensor):
            yield value


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Evaluation mode without gradients; afterwards every submodule has its own mode back."""
    import torch

    # module.modules() spells out every submodule's name, which a small model would notice.
    parts, seen = [module], {module}
    for part in parts:
        for child in part._modules.values():
            if child is not None and child not in seen:
                seen.add(child)
                parts.append(child)
    training = [part for part in parts if part.training]
    try:
        if training:
            module.eval()
        # Under inference_mode, tensors that the module caches could never be trained through.
        with torch.no_grad():
            yield
    finally:
        for part in training:
            part.training = True


def device_of(module: nn.Module) -> torch.device:
    """Where the module's first weights are now; the CPU if it has none."""
    import torch

    first = next(chain(module.parameters(), module.buffers()), None)
    return torch.device("cpu") if first is None else first.device


def tokens_per_batch(device: torch.device) -> int:
    """On a CPU, about as many as keep a small model's activations in the cache."""
    return 4096 if device.type == "cpu" else 32768


def alike(one: Tensor, other: Tensor) -> bool:
    """Whether two outputs differ by no more than a change of batch shape can explain."""
    if one.shape != other.shape:
        return False
    if not one.is_floating_point():
        return bool((one == other).all())
    tolerance = 2e-3 if one.element_size() >= 4 else 5e-2
    return one.float().allclose(other.float(), tolerance, tolerance, equal_nan=True)


def check_module(module: object, adapter: str) -> None:
    """Raise ExtractionError unless `module` is a torch module."""
    require_modules(adapter, "torch")
    import torch

    if not isinstance(module, torch.nn.Module):
        raise ExtractionError(
            f"{adapter} needs a torch.nn.Module, not {type(module).__name__}. A plain function "
            "from a list of words to their labels needs no adapter."
        )
