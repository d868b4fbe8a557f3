"""The check that a model reads neither ahead nor across the rows of its batch."""

import torch
from torch import Tensor, nn

from seq_models._base.errors import ModelError, require_count
from seq_models._base.seeding import seeded
from seq_models._models.modules import device_of, evaluating, logits_at


def check_causal(model: nn.Module, *, vocab_size: int, length: int = 48) -> None:
    """Check, in evaluation mode, that changing later tokens or other rows moves no logit.

    A model that reads ahead sees the answers, and its accuracy means nothing. This tries random
    tokens and every cut, so it finds a leak but proves nothing. The model is left as it was.

    Args:
        model: takes (tokens) or (tokens, positions).
        vocab_size: tokens are drawn below this.
        length: how many tokens each probe has.

    Raises:
        ModelError: naming a position that depends on what it must not, or a wrong output shape.
    """
    require_count("vocab_size", vocab_size)
    require_count("length", length, least=2)
    device = device_of(model)
    generator = torch.Generator().manual_seed(0)
    tokens = torch.randint(vocab_size, (length, length), generator=generator).to(device)
    shift = torch.randint(1, max(vocab_size, 2), tokens.shape, generator=generator).to(device)
    other = (tokens + shift) % vocab_size
    columns = torch.arange(length, device=device).repeat(length, 1)
    later = columns > columns.T  # row i is cut after position i

    def logits(probe: Tensor) -> Tensor:
        with torch.no_grad(), evaluating(model), seeded(0, device):
            return logits_at(model, probe, columns).float()

    before = logits(tokens)
    tolerance = 1e-4 * float(before.nan_to_num(0, 0, 0).abs().max())

    def moved(changed: Tensor) -> Tensor:
        change = (logits(torch.where(changed, other, tokens)) - before).nan_to_num(0)
        return (change.abs().amax(dim=-1) > tolerance) & ~changed

    if moved(columns.T % 2 == 1).any():
        raise ModelError(
            "The model is not causal: a row's logits change with the other rows of its batch. "
            "It must treat axis 0 as the batch; set batch_first=True on torch's layers."
        )
    if len(leaks := moved(later).nonzero()):
        cut, position = leaks[0].tolist()
        raise ModelError(
            f"The model is not causal: its logits at position {position} change with the tokens "
            f"after position {cut}, so it could read the answers. Mask its attention, pad its "
            "convolutions on the left only, and run its recurrences in one direction."
        )
