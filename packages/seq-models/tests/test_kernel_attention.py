"""The attention kernels against the reference: on a GPU, or else in Triton's interpreter."""

import pytest
import torch

from kernel_fixtures import DEVICE, DTYPES, ROUNDING, needs_triton
from seq_models._ops import attention
from seq_models._ops.attention import reference
from seq_models._ops.dropout import Dropout
from seq_models._ops.parity import disagreement, forward_and_backward, normal
from seq_models._ops.selection import Variant

pytestmark = needs_triton
kernel = attention.backends(Variant(DEVICE, torch.float32, 16))["triton"]


def operands(dtype, length, size, runs=1, batch=1, heads=1):
    """Strided views, as a fused projection would give."""
    return normal(3, runs, batch, length, 3, heads, size).to(dtype).unbind(3)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("length", "size", "base"),
    [(1, 8, 1e4), (63, 12, 1e4), (64, 15, None), (65, 32, 50.0), (161, 16, 1e4), (33, 18, 1e4)],
)
def test_all_rows_match_in_outputs_and_gradients(dtype, length, size, base):
    arguments = (*operands(dtype, length, size), None, base)
    assert disagreement(kernel, reference.attention, arguments, DEVICE) < ROUNDING[dtype]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "rows",
    [[0], [130], [63, 64, 31, 32], [130, 0, 0, 7, 130], list(range(130, 60, -1)), [95, 96] * 2],
    ids=["first", "last", "tile-edges", "repeated", "descending", "late"],
)
def test_scored_rows_match_in_any_order(dtype, rows):
    q, k, v = operands(dtype, 131, 8)
    arguments = (q[:, :, : len(rows)], k, v, torch.tensor([[rows]]), 1e4)
    assert disagreement(kernel, reference.attention, arguments, DEVICE) < ROUNDING[dtype]


@pytest.mark.parametrize("scored", [False, True])
def test_runs_rows_and_heads_are_kept_apart(scored):
    q, k, v = operands(torch.float32, 9, 8, runs=2, batch=2, heads=3)
    positions = (torch.arange(16).view(2, 4, 2) * 5 % 9).mT if scored else None
    arguments = (q[:, :, :4] if scored else q, k, v, positions, 1e4)
    assert disagreement(kernel, reference.attention, arguments, DEVICE) < ROUNDING[torch.float32]


def test_scores_far_beyond_the_range_of_exp_are_safe():
    q, k, v = operands(torch.float32, 70, 16)
    arguments = (8 * q - 9, 8 * k + 9, v, None, None)
    assert disagreement(kernel, reference.attention, arguments, DEVICE) < 1e-3


def test_columns_need_not_be_adjacent():
    q, k, v = normal(3, 1, 1, 5, 1, 8, 3).unbind(-1)
    arguments = (q, k, v, None, 1e4)
    assert disagreement(kernel, reference.attention, arguments, DEVICE) < ROUNDING[torch.float32]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # numpy's, in the interpreter
def test_a_nan_run_leaves_the_other_bit_for_bit():
    def second_run(tensors):
        found = forward_and_backward(kernel, (*tensors, None, 1e4), lambda _, out: out.detach())
        return [x[1] for x in found]

    tensors = [x.to(DEVICE) for x in operands(torch.float32, 9, 8, runs=2)]
    before = second_run(tensors)
    for x in tensors:
        x[0] = torch.nan
    torch.testing.assert_close(second_run(tensors), before, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("positions", [None, torch.tensor([[[66, 3, 40]]])], ids=["all", "scored"])
def test_dropout_drops_the_cells_that_the_reference_drops(dtype, positions):
    q, k, v = operands(dtype, 67, 8, heads=2)
    rows = torch.arange(67) if positions is None else positions
    mask = Dropout(0.3, torch.tensor([[5]])).mask(range(2), rows, 67)
    arguments = (q[:, :, : rows.shape[-1]], k, v, positions, 1e4, mask)
    assert disagreement(kernel, reference.attention, arguments, DEVICE) < ROUNDING[dtype]
