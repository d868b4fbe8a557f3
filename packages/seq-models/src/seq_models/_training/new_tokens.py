"""Starting the tokens that a stage brings in beside those that the model knows.

With RoPE, a head that looks one position back can do so for the known tokens alone. Where its
softmax is saturated, a token that starts at random gets almost no gradient to join them.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from seq_models._data import Samples
from seq_models._errors import ModelError, require_count
from seq_models._models.presets import is_built_in
from seq_models._modules import device_of, evaluating, logits_at
from seq_models._seeding import seeded

NewTokens: TypeAlias = dict[int, tuple[int, ...]]


def check_new_tokens(given: Mapping[int, Sequence[int]] | None) -> NewTokens:
    """In plain integers, and in one order whatever the caller's."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ModelError("new_tokens must map each new token to known ones, as in {3: [0, 1, 2]}.")
    for token, known in given.items():
        require_count("A key of new_tokens", token, least=0)
        listed = known.tolist() if isinstance(known, np.ndarray | Tensor) else known
        if not isinstance(listed, Sequence) or not listed:
            raise ModelError(f"new_tokens[{token}] must list one or more tokens, not {known!r}.")
        for other in listed:
            require_count(f"A token in new_tokens[{token}]", other, least=0)
            if other in given:
                raise ModelError(f"new_tokens[{token}] lists {other}, which is new itself.")
    return {int(token): tuple(sorted(map(int, given[token]))) for token in sorted(given)}


def tables_for(model: nn.Module, new_tokens: NewTokens, data: Samples) -> list[Tensor]:
    """Each table [V, D] in which the model looks up its tokens. It must have all that are named."""
    if not new_tokens:
        return []
    tables = [model.embedding.detach()[0]] if is_built_in(model) else _read_with_tokens(model, data)
    if not tables:
        raise ModelError(
            f"new_tokens found no table to change in {type(model).__name__}. It needs an "
            "nn.Embedding that is given the tokens' own ids and whose weight is a plain parameter. "
            "Without new_tokens, they start at random."
        )
    highest = max(max(token, *known) for token, known in new_tokens.items())
    if highest >= (rows := min(map(len, tables))):
        raise ModelError(f"new_tokens names token {highest}, but the model has {rows} tokens.")
    return tables


def introduce(model: nn.Module, new_tokens: NewTokens, data: Samples) -> None:
    """Add to each new token's embedding the mean of its known ones. Its own keeps it distinct."""
    for table in tables_for(model, new_tokens, data):
        for token, known in new_tokens.items():
            table[token] += table[list(known)].mean(dim=0)


def _read_with_tokens(model: nn.Module, data: Samples) -> list[Tensor]:
    """Found by a forward pass, since a table of positions is an `nn.Embedding` too."""
    device = device_of(model)
    tokens, positions, _ = data.batch(np.array([data.needed.argmax()]), device)
    asked: dict[nn.Embedding, list[Tensor]] = {}

    def note(layer: nn.Embedding, given: tuple[Tensor, ...], named: dict[str, Tensor]) -> None:
        asked.setdefault(layer, []).append(next(iter((*given, *named.values()))).flatten())

    def has_tokens(indices: Tensor) -> bool:
        """A model may look them up a step at a time, or between tokens of its own."""
        count = tokens.numel()
        return len(indices) >= count and bool((indices.unfold(0, count, 1) == tokens).all(1).any())

    layers = (layer for layer in model.modules() if isinstance(layer, nn.Embedding))
    hooks = [layer.register_forward_pre_hook(note, with_kwargs=True) for layer in layers]
    try:
        with torch.no_grad(), evaluating(model), seeded(0, device):
            logits_at(getattr(model, "_orig_mod", model), tokens, positions)
    finally:
        for hook in hooks:
            hook.remove()
    weights = {layer.weight for layer, calls in asked.items() if has_tokens(torch.cat(calls))}
    return [weight.detach() for weight in weights if isinstance(weight, nn.Parameter)]
