"""Running somebody's torch module where it is, and leaving it as it was."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING

from .._base.errors import ExtractionError

if TYPE_CHECKING:
    import torch


@contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[None]:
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


def device_of(module: torch.nn.Module) -> torch.device:
    """Where the module's first weights are now; the CPU if it has none."""
    import torch

    first = next(chain(module.parameters(), module.buffers()), None)
    return torch.device("cpu") if first is None else first.device


def tokens_per_batch(device: torch.device) -> int:
    """On a CPU, about as many as keep a small model's activations in the cache."""
    return 4096 if device.type == "cpu" else 32768


def alike(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Whether two outputs differ by no more than a change of batch shape can explain."""
    if one.shape != other.shape:
        return False
    if not one.is_floating_point():
        return bool((one == other).all())
    tolerance = 2e-3 if one.element_size() >= 4 else 5e-2
    return one.float().allclose(other.float(), tolerance, tolerance, equal_nan=True)


def precision_notes(module: torch.nn.Module, answer: str = "label") -> list[str]:
    """A note for the result if any weights have fewer than 32 bits."""
    types = {weight.dtype for weight in module.parameters() if weight.is_floating_point()}
    short = sorted(str(kind).removeprefix("torch.") for kind in types if kind.itemsize < 4)
    return [
        f"The model has {kind} weights. At that precision a word's {answer} may depend on the "
        f"batch that it is asked in. For {answer}s that can be repeated, convert it with "
        "model.float()."
        for kind in short[:1]
    ]


def check_module(module: object, adapter: str) -> None:
    """Raise ExtractionError unless `module` is a torch module."""
    import torch

    if not isinstance(module, torch.nn.Module):
        raise ExtractionError(
            f"{adapter} needs a torch.nn.Module, not {type(module).__name__}. A plain function "
            "from a list of words to their labels needs no adapter."
        )
