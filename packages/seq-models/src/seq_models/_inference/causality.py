"""Probes of a model: that it fits the data, and reads neither ahead nor across its batch."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from seq_models._base.data import Samples
from seq_models._base.errors import ModelError, require_count
from seq_models._base.seeding import seeded
from seq_models._models.modules import device_of, evaluating, logits_at
from seq_models._models.presets import is_built_in

_TOKENS_OF_A_PASS = 8192
# Every cut is tried up to this length, and in longer rows this many that are spread over them.
_ALL_CUTS, _SOME_CUTS = 256, 48


def holds_other_code(model: nn.Module) -> bool:
    """Whether any part of it is not this package's."""
    ours = ("seq_models.", nn.ModuleList.__module__)
    return not all(type(module).__module__.startswith(ours) for module in model.modules())


def require_fit(model: nn.Module, samples: Samples, causal_up_to: int) -> int:
    """Refuse data that the model cannot read or predict, or in which it could read ahead.

    A first call fills in lazy modules. Returns the length up to which it is now known to be causal.
    """
    samples.require_within(model.config.vocab_size if is_built_in(model) else None, None)
    device = device_of(model)
    longest, highest = samples.needed.argmax(), samples.tokens.max(axis=1).argmax()
    tokens, positions, _ = samples.batch(np.array([longest, highest]), device)
    try:
        with torch.no_grad(), evaluating(model):
            samples.require_within(None, logits_at(model, tokens, positions).shape[-1])
    except IndexError as error:
        raise ModelError(
            f"{samples.name}: the model cannot read {tokens.shape[1]} tokens with ids up to "
            f"{int(tokens.max())} ({error}). Enlarge its vocabulary or its position table."
        ) from error
    if tokens.shape[1] > causal_up_to and holds_other_code(model):
        check_causal(model, vocab_size=int(samples.tokens.max()) + 1, length=tokens.shape[1])
    return max(causal_up_to, tokens.shape[1])


def check_causal(model: nn.Module, *, vocab_size: int, length: int = 48) -> None:
    """Check that changing later tokens or other rows moves no logit, in evaluation or in training.

    A model that reads ahead sees the answers, and its accuracy means nothing. This tries random
    tokens, so it finds a leak but proves nothing. The model is left as it was.

    Args:
        model: takes (tokens) or (tokens, positions).
        vocab_size: tokens are drawn below this.
        length: how many tokens each probe has. Give that of your longest row.

    Raises:
        ModelError: naming a position that depends on what it must not, or a wrong output shape.
    """
    require_count("vocab_size", vocab_size)
    require_count("length", length, least=2)
    device, generator = device_of(model), torch.Generator().manual_seed(0)
    cuts = torch.arange(length - 1)
    if length > _ALL_CUTS:
        spread = (
            np.linspace(0, length - 2, _SOME_CUTS),
            np.geomspace(1, length - 2, _SOME_CUTS // 4),
        )
        cuts = torch.from_numpy(np.unique(np.concatenate(spread).round().astype(int)))
    rows = max(2, min(len(cuts), _TOKENS_OF_A_PASS // length))
    tokens = torch.randint(vocab_size, (rows, length), generator=generator).to(device)
    shift = torch.randint(1, max(vocab_size, 2), tokens.shape, generator=generator).to(device)
    probe = tokens, (tokens + shift) % vocab_size, cuts.to(device)
    with torch.no_grad(), evaluating(model):
        with seeded(0, device):  # fills in lazy modules
            logits_at(model, tokens[:2], torch.zeros_like(tokens[:2]))
        with _gates_open(model, generator):
            _require_no_leak(model, *probe, training=False)
            _require_no_leak(model.train(), *probe, training=True)


def _require_no_leak(
    model: nn.Module, tokens: Tensor, other: Tensor, cuts: Tensor, *, training: bool
) -> None:
    rows, length = tokens.shape
    columns = torch.arange(length, device=tokens.device).repeat(rows, 1)

    def logits(probe: Tensor) -> Tensor:
        with _state_kept(model), seeded(0, tokens.device):
            return logits_at(model, probe, columns).float()

    before = logits(tokens)
    tolerance = 1e-4 * float(before.nan_to_num(0, 0, 0).abs().max())
    if training:  # noise from a generator of the model's own is no leak
        tolerance += 4 * float((logits(tokens) - before).nan_to_num(0).abs().max())

    def moved(changed: Tensor) -> Tensor:
        change = (logits(torch.where(changed, other, tokens)) - before).nan_to_num(0)
        return (change.abs().amax(dim=-1) > tolerance) & ~changed

    fault = "The model is not causal" + " in training mode" * training
    norms = "Normalise each position by itself, as LayerNorm does and BatchNorm does not."
    odd = (torch.arange(rows, device=tokens.device) % 2 == 1)[:, None].expand_as(tokens)
    if moved(odd).any() or moved(~odd).any():
        raise ModelError(
            f"{fault}: a row's logits change with the other rows of its batch. It must treat axis "
            f"0 as the batch; set batch_first=True on torch's layers. {norms}"
        )
    for some in torch.split(cuts, rows):
        of_rows = some.repeat(rows)[:rows]
        if len(leaks := moved(columns > of_rows[:, None]).nonzero()):
            row, position = leaks[0].tolist()
            raise ModelError(
                f"{fault}: its logits at position {position} change with the tokens after "
                f"position {int(of_rows[row])}, so it could read the answers. Mask its attention, "
                f"pad its convolutions on the left only, and run its recurrences in one direction. "
                f"{norms}"
            )


@contextmanager
def _gates_open(model: nn.Module, generator: torch.Generator) -> Iterator[None]:
    """A parameter that starts at or near zero, as a residual branch's gain may, hides a leak."""
    real = [p for p in model.parameters() if p.requires_grad and p.is_floating_point()]
    shut = [(p, p.clone()) for p in real if (p.abs() < 1e-3).all()]
    try:
        for parameter, _ in shut:
            parameter.copy_(0.05 + 0.1 * torch.rand(parameter.shape, generator=generator))
        yield
    finally:
        for parameter, values in shut:
            parameter.copy_(values)


@contextmanager
def _state_kept(model: nn.Module) -> Iterator[None]:
    """Undo what a pass does to buffers and to plain attributes."""
    fields = [(own, dict(own)) for m in model.modules() for own in (vars(m), m._buffers)]
    buffers = [(buffer, buffer.clone()) for buffer in model.buffers()]
    try:
        yield
    finally:
        for own, before in fields:
            own.clear()
            own.update(before)
        for buffer, values in buffers:
            if not torch.equal(buffer, values):
                buffer.copy_(values)
