"""A network's hidden vectors for whole words, and the same network before any training."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from torch import Tensor, nn

T = TypeVar("T")
Layers = dict[str, "Tensor"]
Forward = Callable[["Tensor", "Tensor"], object]
"""Runs the module on tokens [B, T] of one length, and their lengths."""

# A module may add this many tokens of its own.
_ADDED_TOKENS = 2


def hooked(module: nn.Module, forward: Forward, tokens: Tensor, lengths: Tensor) -> Layers:
    """Read each layer at the last position, and a recurrent layer by its whole last state."""
    import torch

    count, width = tokens.shape
    if width <= count <= width + _ADDED_TOKENS:  # Only their sizes tell the batch from time.
        rows = torch.arange(width + _ADDED_TOKENS + 1) % count
        found = hooked(module, forward, tokens[rows.to(tokens.device)], lengths[rows])
        return {name: vectors[:count] for name, vectors in found.items()}
    found, inputs = {}, []

    def record(name: str, layer: nn.Module, _: Any, output: Any) -> None:
        parts = list(output) if isinstance(output, tuple | list) else [output]
        if isinstance(layer, torch.nn.RNNBase):
            states = torch.cat(parts[1], 2) if isinstance(parts[1], tuple) else parts[1]
            for number, state in enumerate(states.chunk(layer.num_layers)):
                found[f"{name}[{number}]" if layer.num_layers > 1 else name] = torch.cat(
                    [*state], 1
                )
        elif isinstance(layer, torch.nn.RNNCellBase):
            found[name] = torch.cat(parts, 1)
        elif isinstance(first := parts[0], torch.Tensor) and first.ndim in (2, 3):
            if first.ndim == 3 and len(first) != count:
                first = first.transpose(0, 1)
            if len(first) == count:
                found[name] = first[:, -1] if first.ndim == 3 else first

    with ExitStack() as hooks:
        if own := getattr(module, "hidden_states", None):
            hooks.enter_context(module.register_forward_pre_hook(lambda _, a: inputs.append(a[0])))
        for name, layer in () if own else _layers(module):
            hooks.enter_context(layer.register_forward_hook(partial(record, name)))
        forward(tokens, lengths)
    return numbered_layers(own(inputs[-1])[:, :, -1].unbind(1)) if own else found


def hidden_states(
    position: int, module: nn.Module, forward: Forward, tokens: Tensor, lengths: Tensor
) -> Layers:
    """Read a Hugging Face model's layers at the position that its head reads."""
    outputs: list[Any] = []
    with ExitStack() as hooks:
        asking = module.register_forward_pre_hook(
            lambda _, a, named: (a, named | {"output_hidden_states": True}), with_kwargs=True
        )
        hooks.enter_context(asking)
        hooks.enter_context(module.register_forward_hook(lambda *call: outputs.append(call[-1])))
        forward(tokens, lengths)
    states = getattr(outputs[-1], "hidden_states", None) or ()
    return numbered_layers([state[:, position] for state in states])


def numbered_layers(rows: Sequence[Tensor]) -> Layers:
    return {f"layer {number}" if number else "embedding": own for number, own in enumerate(rows)}


def _layers(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    """The children that have weights, with lists and stacks of layers opened."""
    from torch import nn

    for name, child in module.named_children():
        if isinstance(child, nn.ModuleList | nn.ModuleDict | nn.Sequential | nn.TransformerEncoder):
            yield from _layers(child, f"{prefix}{name}.")
        elif next(child.parameters(), None) is not None:
            yield prefix + name, child


def with_fresh_weights(module: nn.Module, seed: int, work: Callable[[], T]) -> T:
    """Do `work` while the module has the weights of a new one, and leave it as it was.

    The user's own functions call that very module, so a copy could not take its place.
    """
    import torch

    fresh = copy.deepcopy(module).cpu()
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        # Weights that no layer knows how to draw anew are shuffled, which keeps only their scale.
        for weights in fresh.parameters():
            weights.copy_(weights.flatten()[torch.randperm(weights.numel())].view_as(weights))
        for part in reversed(list(fresh.modules())):
            for name in "reset_parameters", "_reset_parameters":
                getattr(part, name, lambda: None)()
    with _swapped(module, fresh):
        return work()


@contextmanager
def _swapped(module: nn.Module, other: nn.Module) -> Iterator[None]:
    pairs = list(zip(module.parameters(), other.parameters(), strict=True))
    kept = [own.data for own, _ in pairs]
    try:
        for own, new in pairs:
            own.data = new.data.to(own.device)
        yield
    finally:
        for (own, _), data in zip(pairs, kept, strict=True):
            own.data = data
