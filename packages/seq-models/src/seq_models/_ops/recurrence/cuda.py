"""The recurrence on a GPU: the Triton kernels or cuDNN, whichever is faster for the shape."""

from functools import partial
from typing import Any

from torch import Tensor

from seq_models._ops.backend import note_backend
from seq_models._ops.parity import Operator, disagreement, normal
from seq_models._ops.recurrence import cudnn, reference
from seq_models._ops.recurrence.tiling import WIDTHS, resident
from seq_models._ops.selection import KERNEL_DTYPES, Selector, Variant, working_dtype

# A larger table's one-hot rows would outweigh the rows that they pick.
_CUDNN_TABLE_ROWS = 1024


def _triton(*arguments: Any, stepped: bool) -> tuple[Tensor, Tensor, Tensor | None]:
    from seq_models._ops.recurrence import fused

    return fused.recurrence(*arguments, stepped=stepped)


def _plain(
    inputs: Tensor, tokens: Tensor | None, weight: Tensor, hidden: Tensor, cell: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The reference needs one dtype, and the cell has the most precise."""
    dtype = (hidden if cell is None else cell).dtype
    return reference.recurrence(inputs.to(dtype), tokens, weight.to(dtype), hidden.to(dtype), cell)


def backends(variant: Variant) -> dict[str, Operator]:
    """Those that can run this variant."""
    found: dict[str, Operator] = {}
    if variant.dtype in KERNEL_DTYPES and variant.size <= WIDTHS[-1]:
        found["triton"] = partial(_triton, stepped=False)
        if not resident(variant):
            found["triton-stepped"] = partial(_triton, stepped=True)
    return found | {"cudnn": cudnn.recurrence}


def error(backend: Operator, variant: Variant, batch: int = 35, steps: int = 9) -> float:
    """The backend's relative error with and without a table. The batch leaves a ragged tile."""
    size, fan = variant.size, variant.gates * variant.size
    weight = (normal(7, 2, fan, size) * size**-0.5).to(variant.dtype)
    hidden = normal(8, 2, batch, size).tanh().to(variant.dtype)
    cell = normal(9, 2, batch, size) if variant.gates == 4 else None
    inputs = normal(10, 2, batch, steps, fan).to(variant.dtype)
    table = normal(11, 2, 13, fan).to(variant.dtype)
    tokens = normal(12, 2, batch, steps).mul(1e4).long() % 13
    cases = [(inputs, None, weight, hidden, cell), (table, tokens, weight, hidden, cell)]
    return max(disagreement(backend, reference.recurrence, case, variant.device) for case in cases)


_selector = Selector("recurrence", _plain, error)


def recurrence(
    inputs: Tensor, tokens: Tensor | None, weight: Tensor, hidden: Tensor, cell: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """See `reference.recurrence`. The last state comes back in the dtype of the first."""
    if reference.is_gru(weight):
        note_backend("recurrence", "reference")
        return _plain(inputs, tokens, weight, hidden, cell)
    dtype = working_dtype(inputs)
    variant = Variant(inputs.device, dtype, hidden.shape[-1], 1 if cell is None else 4)
    able = backends(variant)
    steps = (inputs if tokens is None else tokens).shape[2]
    if steps > cudnn.MOST_STEPS or (tokens is not None and inputs.shape[1] > _CUDNN_TABLE_ROWS):
        del able["cudnn"]
    outputs, last, last_cell = _selector.run(
        able, variant, inputs.to(dtype), tokens, weight.to(dtype), hidden.to(dtype), cell
    )
    return outputs, last.to(hidden.dtype), None if cell is None else last_cell.to(cell.dtype)
