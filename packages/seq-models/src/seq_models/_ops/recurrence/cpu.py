"""The recurrence on the CPU: the whole loop over time in one compiled call for each thread."""

from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from seq_models._ops.backend import note_backend
from seq_models._ops.recurrence import cpu_kernels
from seq_models._ops.simd import Floats, array, empty, zeros
from seq_models._ops.simd.product import has_wide_registers
from seq_models._ops.simd.vectors import LANES, WIDE_LANES
from seq_models._ops.threads import spread

# The rows gathered for each update of the weights' gradient: a panel of them fills half of L1.
_GATHERED_ROWS = 240
# The matrix product takes this many rows at a time, so fewer cost a thread as much.
_PRODUCT_ROWS = 6


def recurrence(
    inputs: Tensor, tokens: Tensor | None, weight: Tensor, hidden: Tensor, cell: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """See `reference.recurrence`."""
    note_backend("recurrence", "numba")
    width, distinct = hidden.shape[-1], tokens is None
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
        results = [x[None] for x in _apply(*(x.squeeze(0) for x in arguments), keep, distinct)]
    else:
        of_runs = [_apply(*of_run, keep, distinct) for of_run in zip(*arguments, strict=True)]
        results = [torch.stack(x) for x in zip(*of_runs, strict=True)]
    outputs, last_hidden, last_cell = (x[..., :width] if spare else x for x in results)
    return outputs, last_hidden, None if cell is None else last_cell


def _lanes(columns: int) -> int:
    return WIDE_LANES if columns % WIDE_LANES == 0 and has_wide_registers() else LANES


def _panels(matrix: Tensor) -> Floats:
    """[K, N] -> [N / L, K, L]."""
    by_panel = torch.unflatten(matrix.detach(), 1, (-1, _lanes(matrix.shape[1]))).transpose(0, 1)
    packed = empty(*by_panel.shape)
    torch.from_numpy(packed).copy_(by_panel)
    return packed


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        table: Tensor,
        index: Tensor,
        weight: Tensor,
        h: Tensor,
        c: Tensor,
        keep: bool,
        distinct: bool,
    ) -> tuple[Tensor, Tensor, Tensor]:
        (batch, length), wide, width = index.shape, table.shape[1], weight.shape[1]
        steps = length if keep and wide != width else 0
        hidden, cells = (
            empty(length + 1, batch, width),
            empty(steps * (wide == len(weight)) + 1, batch, width),
        )
        gates = empty(max(steps, 1), batch, wide)
        hidden[0], cells[0] = array(h), array(c)
        arguments = (array(table), array(index), _panels(weight.T), (hidden, cells, gates))

        def go(rows: slice) -> None:
            cpu_kernels.forward(*arguments, (rows.start, rows.stop))

        spread(go, batch, length * weight.numel(), _PRODUCT_ROWS)
        states = torch.from_numpy(hidden)
        ctx.save_for_backward(index, weight, states, *map(torch.from_numpy, (cells, gates)))
        ctx.table_rows, ctx.distinct = len(table), distinct
        return states[1:].transpose(0, 1), states[-1].clone(), torch.tensor(cells[-1])

    @staticmethod
    @once_differentiable
    def backward(
        ctx: Any, d_outputs: Tensor, d_last_hidden: Tensor, d_last_cell: Tensor
    ) -> tuple[Tensor | None, ...]:
        index, weight, hidden, cells, gates = ctx.saved_tensors
        (batch, length), wide, (fan, width) = index.shape, gates.shape[2], weight.shape
        saved = (array(index), array(hidden), array(cells), array(gates))
        panels, d_rows, lanes = _panels(weight), array(d_outputs), _lanes(fan)
        d_hidden, d_cell = np.array(array(d_last_hidden)), np.array(array(d_last_cell))
        # Threads may add to one table only if no two tokens have the same row of it.
        common = zeros(ctx.table_rows, wide) if ctx.distinct else None

        def go_back(rows: slice) -> tuple[Floats, Floats]:
            count = rows.stop - rows.start
            room = count * max(1, _GATHERED_ROWS // count)
            # Rows a power of two apart would all fall into the same sets of the cache.
            scratch = (empty(room, wide + LANES), empty(width, room))
            d_table = zeros(ctx.table_rows, wide) if common is None else common
            d_panels = zeros(fan // lanes, width, lanes)
            gradients = (d_table, d_panels, d_hidden, d_cell)
            cpu_kernels.backward(saved, panels, d_rows, gradients, scratch, (rows.start, rows.stop))
            return d_table, d_panels

        of_table, of_panels = zip(
            *spread(go_back, batch, 2 * length * weight.numel(), _PRODUCT_ROWS), strict=True
        )
        totals = (reduce(np.add, of_table) if common is None else common, reduce(np.add, of_panels))
        d_table, d_panels, *d_state = map(torch.from_numpy, (*totals, d_hidden, d_cell))
        return d_table, None, d_panels.mT.reshape(fan, width), *d_state, None, None


_apply: Any = _Recurrence.apply
