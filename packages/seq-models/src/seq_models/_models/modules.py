"""Users' own modules: how they are called, and the wrapper for a block."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import torch
from torch import Tensor, nn

from seq_models._base.errors import ModelError, require_count


class TokenModel(nn.Module):
    """Adds an embedding and a linear head to a causal block that maps [B, T, D] to [B, T, D].

    Args:
        block: the module. If it returns a tuple, as `nn.GRU` does, the first entry is used.
        width: D.
        vocab_size: the number of tokens.
        num_classes: the number of logits.

    Like any torch layer it draws its first weights from the global generator, which `train`
    seeds for each run.
    """

    def __init__(self, block: nn.Module, *, width: int, vocab_size: int, num_classes: int) -> None:
        super().__init__()
        sizes = {"width": width, "vocab_size": vocab_size, "num_classes": num_classes}
        for name, size in sizes.items():
            require_count(name, size)
        self.embedding = nn.Embedding(vocab_size, width)
        self.block = block
        self.head = nn.Linear(width, num_classes)

    def forward(self, tokens: Tensor, positions: Tensor | None = None) -> Tensor:
        """[B, T] and [B, Q] -> [B, Q, classes]; -1 pads positions; None means all."""
        embedded = self.embedding(tokens)
        x = self.block(embedded)
        x = require_rows("The block", x[0] if isinstance(x, tuple) else x, embedded)
        logits: Tensor = self.head(x if positions is None else _rows(x, positions))
        return logits


def require_rows(who: str, out: object, given: Tensor) -> Tensor:
    """Refuse anything but real numbers in the shape that was given."""
    if isinstance(out, Tensor) and out.shape == given.shape and out.is_floating_point():
        return out
    dtype = f" of {out.dtype}" if isinstance(out, Tensor) else ""
    raise ModelError(
        f"{who} must return the shape it is given, {list(given.shape)}, as one tensor of real "
        f"numbers; it returned {_shape_of(out)}{dtype}."
    )


def _rows(x: Tensor, positions: Tensor) -> Tensor:
    return x.take_along_dim(positions.clamp(min=0)[..., None], dim=1)


def _shape_of(output: object) -> str:
    return str(list(output.shape)) if isinstance(output, Tensor) else f"a {type(output).__name__}"


def _takes_positions(model: nn.Module) -> bool:
    """Whether the second argument is named `positions` or is required, unlike a mask or a state."""
    forward = getattr(model, "_orig_mod", model).forward  # torch.compile hides the signature
    second = list(inspect.signature(forward).parameters.values())[1:2]
    return any(
        p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        and (p.name == "positions" or p.default is p.empty)
        for p in second
    )


def logits_at(model: nn.Module, tokens: Tensor, positions: Tensor) -> Tensor:
    """[B, Q, classes], whether forward takes (tokens) or (tokens, positions)."""
    selects = _takes_positions(model)
    logits = model(tokens, positions) if selects else model(tokens)
    wanted = (positions if selects else tokens).shape
    if not isinstance(logits, Tensor) or logits.shape[:-1] != wanted:
        raise ModelError(
            f"The model must return logits [{wanted[0]}, {wanted[1]}, classes] for "
            f"{'positions' if selects else 'tokens'} {list(wanted)}; it returned "
            f"{_shape_of(logits)}."
        )
    return logits if selects else _rows(logits, positions)


def device_of(model: nn.Module) -> torch.device:
    """Where the model's tensors are."""
    if not isinstance(model, nn.Module):
        raise ModelError(f"The model must be a torch.nn.Module, not a {type(model).__name__}.")
    return next((t.device for t in chain(model.parameters(), model.buffers())), torch.device("cpu"))


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Evaluation mode, after which each submodule has its own mode again."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training
