"""The Elman, GRU and LSTM recurrences over a whole sequence."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from seq_models._ops.parity import Operator, disagreement, normal
from seq_models._ops.recurrence import cpu, cudnn, reference, tiling
from seq_models._ops.selection import KERNEL_DTYPES, Selector, Variant, opted_in, working_dtype
from seq_models._ops.simd import supports

# Fewer steps, as in decoding, do not repay the CPU kernel's packing of the weights.
_LEAST_STEPS = 4
# A larger table's one-hot rows would outweigh the rows that they pick.
_CUDNN_TABLE_ROWS = 1024


def _triton(*arguments: Any, stepped: bool) -> tuple[Tensor, Tensor, Tensor | None]:
    from seq_models._ops.recurrence import fused

    return fused.recurrence(*arguments, walk=partial(fused.walk, stepped=stepped))


def _team(*arguments: Any) -> tuple[Tensor, Tensor, Tensor | None]:
    from seq_models._ops.recurrence import fused, team

    return fused.recurrence(*arguments, walk=team.walk)


def _plain(
    inputs: Tensor, tokens: Tensor | None, weight: Tensor, hidden: Tensor, cell: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The reference needs one dtype, and the cell has the most precise."""
    dtype = (hidden if cell is None else cell).dtype
    return reference.recurrence(inputs.to(dtype), tokens, weight.to(dtype), hidden.to(dtype), cell)


def _needs_a_team(variant: Variant) -> bool:
    if variant.gates != 4 or variant.dtype not in tiling.TEAM_DTYPES or tiling.resident(variant):
        return False
    return tiling.team_tiling(variant.device, tiling.padded_width(variant.size)) is not None


def with_one_bias(operator: Operator) -> Operator:
    """The operator for arbitrary inputs: a GRU's rows all get the recurrent bias of the first."""

    def tied(inputs: Tensor, tokens: Tensor | None, weight: Tensor, *state: Any) -> Any:
        if reference.is_gru(weight):
            r, z, bias, n = inputs.flatten(1, -2).chunk(4, dim=-1)
            inputs = torch.cat([r, z, bias[:, :1].expand_as(n), n], dim=-1).view(inputs.shape)
        return operator(inputs, tokens, weight, *state)

    return tied


def backends(variant: Variant) -> dict[str, Operator]:
    """Those that can run this variant."""
    found: dict[str, Operator] = {}
    covered = variant.dtype in KERNEL_DTYPES and variant.size <= tiling.WIDTHS[-1]
    if covered and (variant.gates != 3 or opted_in("gru")):
        if opted_in("resident-lstm") and _needs_a_team(variant):
            found["triton-team"] = _team
        found["triton"] = partial(_triton, stepped=False)
        if not tiling.resident(variant):
            found["triton-stepped"] = partial(_triton, stepped=True)
    return found | {"cudnn": cudnn.recurrence}


def error(backend: Operator, variant: Variant, batch: int = 35, steps: int = 9) -> float:
    """The backend's relative error with and without a table. The batch leaves a ragged tile."""
    size, fan = variant.size, (4 if variant.gates > 1 else 1) * variant.size
    weight = (normal(7, 2, variant.gates * size, size) * size**-0.5).to(variant.dtype)
    hidden = normal(8, 2, batch, size).tanh().to(variant.dtype)
    cell = normal(9, 2, batch, size) if variant.gates == 4 else None
    inputs = normal(10, 2, batch, steps, fan).to(variant.dtype)
    table = normal(11, 2, 13, fan).to(variant.dtype)
    tokens = normal(12, 2, batch, steps).mul(1e4).long() % 13
    cases = [(inputs, None, weight, hidden, cell), (table, tokens, weight, hidden, cell)]
    ours, plain = with_one_bias(backend), with_one_bias(reference.recurrence)
    return max(disagreement(ours, plain, case, variant.device) for case in cases)


_selector = Selector("recurrence", _plain, error)


def recurrence(
    inputs: Tensor, tokens: Tensor | None, weight: Tensor, hidden: Tensor, cell: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """`reference.recurrence`, on the fastest path. The last state has the dtype of the first."""
    steps = (inputs if tokens is None else tokens).shape[2]
    if supports(inputs, weight, hidden) and steps >= _LEAST_STEPS:
        return cpu.recurrence(inputs, tokens, weight, hidden, cell)
    if not inputs.is_cuda:
        return reference.recurrence(inputs, tokens, weight, hidden, cell)
    dtype, (_, fan, size) = working_dtype(inputs), weight.shape
    variant = Variant(inputs.device, dtype, size, fan // size)
    start = hidden if reference.is_gru(weight) else hidden.to(dtype)  # a GRU's state is its cell
    able = backends(variant)
    if steps > cudnn.MOST_STEPS or (tokens is not None and inputs.shape[1] > _CUDNN_TABLE_ROWS):
        del able["cudnn"]
    outputs, last, last_cell = _selector.run(
        able, variant, inputs.to(dtype), tokens, weight.to(dtype), start, cell
    )
    return outputs, last.to(hidden.dtype), None if cell is None else last_cell.to(cell.dtype)
