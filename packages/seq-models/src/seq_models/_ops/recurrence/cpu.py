"""The recurrence on the CPU: the whole loop over time in one compiled call for each run."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from seq_models._ops.backend import note_backend
from seq_models._ops.recurrence import cpu_kernels
from seq_models._ops.simd import Floats, array, empty, zeros
from seq_models._ops.simd.vectors import LANES

# The rows gathered for each update of the weights' gradient: a panel of them fills half of L1.
_GATHERED_ROWS = 240


def recurrence(
    inputs: Tensor, tokens: Tensor | None, weight: Tensor, hidden: Tensor, cell: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """See `reference.recurrence`."""
    note_backend("recurrence", "numba")
    width = hidden.shape[-1]
    if tokens is None:
        runs, batch, length, _ = inputs.shape
        tokens = torch.arange(batch * length).view(batch, length).expand(runs, -1, -1)
    tables, first_cell = inputs.flatten(1, -2), hidden.detach() if cell is None else cell
    if spare := -width % LANES:  # units without weights stay at zero
        tables = F.pad(torch.unflatten(tables, 2, (-1, width)), (0, spare)).flatten(2)
        weight = F.pad(torch.unflatten(weight, 1, (-1, width)), (0, spare, 0, spare)).flatten(1, 2)
        hidden, first_cell = F.pad(hidden, (0, spare)), F.pad(first_cell, (0, spare))
    arguments = (tables, tokens, weight, hidden, first_cell)
    keep = torch.is_grad_enabled() and any(x.requires_grad for x in arguments)
    if len(tables) == 1:  # views, where stacking would copy
        results = [x[None] for x in _apply(*(x.squeeze(0) for x in arguments), keep)]
    else:
        of_runs = [_apply(*of_run, keep) for of_run in zip(*arguments, strict=True)]
        results = [torch.stack(x) for x in zip(*of_runs, strict=True)]
    outputs, last_hidden, last_cell = (x[..., :width] if spare else x for x in results)
    return outputs, last_hidden, None if cell is None else last_cell


def _panels(matrix: Tensor) -> Floats:
    """[K, N] -> [N / 16, K, 16]."""
    by_panel = torch.unflatten(matrix.detach(), 1, (-1, LANES)).transpose(0, 1)
    packed = empty(*by_panel.shape)
    torch.from_numpy(packed).copy_(by_panel)
    return packed


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, table: Tensor, index: Tensor, weight: Tensor, h: Tensor, c: Tensor, keep: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        (batch, length), wide, width = index.shape, table.shape[1], weight.shape[1]
        steps = length if keep and wide != width else 0
        hidden, cells = (
            empty(length + 1, batch, width),
            empty(steps * (wide == len(weight)) + 1, batch, width),
        )
        gates = empty(max(steps, 1), batch, wide)
        hidden[0], cells[0] = array(h), array(c)
        cpu_kernels.forward(array(table), array(index), _panels(weight.T), hidden, cells, gates)
        states = torch.from_numpy(hidden)
        ctx.save_for_backward(index, weight, states, *map(torch.from_numpy, (cells, gates)))
        ctx.table_rows = len(table)
        return states[1:].transpose(0, 1), states[-1].clone(), torch.tensor(cells[-1])

    @staticmethod
    @once_differentiable
    def backward(
        ctx: Any, d_outputs: Tensor, d_last_hidden: Tensor, d_last_cell: Tensor
    ) -> tuple[Tensor | None, ...]:
        index, weight, hidden, cells, gates = ctx.saved_tensors
        batch, wide, (fan, width) = len(index), gates.shape[2], weight.shape
        room = batch * max(1, _GATHERED_ROWS // batch)
        gradients = (
            zeros(ctx.table_rows, wide),
            zeros(fan // LANES, width, LANES),
            np.array(array(d_last_hidden)),
            np.array(array(d_last_cell)),
        )
        cpu_kernels.backward(
            (array(index), array(hidden), array(cells), array(gates)),
            _panels(weight),
            array(d_outputs),
            gradients,
            # Rows a power of two apart would all fall into the same sets of the cache.
            (empty(room, wide + LANES), empty(width, room)),
        )
        d_table, d_panels, d_hidden, d_cell = map(torch.from_numpy, gradients)
        return d_table, None, d_panels.mT.reshape(fan, width), d_hidden, d_cell, None


_apply: Any = _Recurrence.apply
