"""The recurrence through the Triton kernels. The weights' gradient is one batched product."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from seq_models._ops.lookup import lookup
from seq_models._ops.recurrence import kernels
from seq_models._ops.recurrence.tiling import padded_width, tiling
from seq_models._ops.selection import Variant
from seq_models._ops.tiles import aligned


def walk(
    tensors: tuple[Tensor, ...], gates: int, *extra: int, backward: bool, stepped: bool = False
) -> None:
    """Walk the whole sequence. The first tensor is [R, B, T, :], the third [R, B, T + 1, width]."""
    runs, batch, steps, _ = tensors[0].shape
    width = tensors[2].shape[3]
    variant = Variant(tensors[0].device, tensors[0].dtype, width, gates)
    plan = tiling(variant, stepped=stepped, backward=backward)
    grid = (runs * -(-batch // plan.ROWS), width // plan.UNITS)
    launch, constants = (kernels.backward if backward else kernels.forward)[grid], plan._asdict()
    spans = [(t, t + 1) for t in range(steps)] if stepped else [(0, steps)]
    for first, last in reversed(spans) if backward else spans:
        launch(*tensors, batch, steps, first, last, *extra, **constants)


class _Recur(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        inputs: Tensor,
        weight: Tensor,
        start: Tensor,
        cell: Tensor | None,
        walk: Callable[..., None],
        keep: bool,
    ) -> tuple[Tensor, Tensor | None]:
        (runs, batch, steps, _), (_, fan, width) = inputs.shape, weight.shape
        ctx.gates, ctx.walk, ctx.columns = fan // width, walk, inputs.shape[3]
        hidden = inputs.new_empty(runs, batch, steps + 1, width)
        hidden[:, :, 0] = start
        keep = keep and cell is not None  # the Elman cell's backward needs `hidden` alone
        gates = inputs.new_empty(inputs.shape if keep else 1)
        cells = inputs.new_empty(runs, batch, steps * keep + 1, width, dtype=torch.float32)
        if cell is not None:
            cells[:, :, 0] = cell
        tensors = (inputs.contiguous(), aligned(weight), hidden, cells, gates)
        walk(tensors, ctx.gates, int(keep), backward=False)
        ctx.save_for_backward(weight, hidden, cells, gates)
        return hidden[:, :, 1:], None if cell is None else cells[:, :, -1].clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_hidden: Tensor, d_last: Tensor | None) -> tuple[Tensor | None, ...]:
        weight, hidden, cells, gates = ctx.saved_tensors
        d_inputs = hidden.new_empty(*d_hidden.shape[:3], ctx.columns)
        d_cell = cells.new_empty(1)
        if d_last is not None:  # the kernels change it in place
            d_cell = d_last.clone(memory_format=torch.contiguous_format)
        tensors = (
            d_hidden.contiguous(),
            aligned(weight.mT),
            hidden,
            cells,
            gates,
            d_inputs,
            d_cell,
        )
        ctx.walk(tensors, ctx.gates, backward=True)
        d_sums = d_inputs[..., : weight.shape[1]]  # the GRU's last columns meet no weights
        d_weight = d_sums.flatten(1, 2).mT @ hidden[:, :, :-1].flatten(1, 2)
        d_start = d_sums[:, :, 0] @ weight if ctx.needs_input_grad[2] else None
        return d_inputs, d_weight, d_start, None if d_last is None else d_cell, None, None


def _widen(x: Tensor, gates: int, extra: int) -> Tensor:
    """Add units to each gate of [..., G H]. With zero inputs and weights they stay at zero."""
    return F.pad(torch.unflatten(x, -1, (gates, -1)), (0, extra)).flatten(-2)


def recurrence(
    inputs: Tensor,
    tokens: Tensor | None,
    weight: Tensor,
    hidden: Tensor,
    cell: Tensor | None,
    *,
    walk: Callable[..., None] = walk,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """See `reference.recurrence`. Up to 256 units; all float32, or bf16 inputs and weights."""
    size = hidden.shape[-1]
    gates = weight.shape[1] // size
    state = hidden.float() if gates == 3 else None if cell is None else cell.float()
    if extra := padded_width(size) - size:
        inputs, hidden = _widen(inputs, inputs.shape[-1] // size, extra), _widen(hidden, 1, extra)
        weight = _widen(_widen(weight, 1, extra).mT, gates, extra).mT
        state = None if state is None else _widen(state, 1, extra)
    if tokens is not None:
        inputs = lookup(inputs, tokens)
    keep = torch.is_grad_enabled()
    outputs, state = _Recur.apply(inputs, weight, hidden, state, walk, keep)  # type: ignore[no-untyped-call]
    outputs = outputs[..., :size]
    if gates == 3:
        return outputs, state[..., :size], None
    return outputs, outputs[:, :, -1].clone(), None if state is None else state[..., :size]
