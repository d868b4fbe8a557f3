"""The recurrence of Mamba-2, DeltaNet and DeltaProduct: its fast paths against the plain loop."""

import pytest
import torch

from seq_models._ops.matrix_state import chunked, cpu, reference
from seq_models._ops.matrix_state.samples import sample
from seq_models._ops.parity import disagreement

CPU = torch.device("cpu")
PATHS = pytest.mark.parametrize("path", [cpu, chunked], ids=["numba", "chunked"])


@PATHS
@pytest.mark.parametrize(
    ("length", "size", "writes", "gated", "erase"),
    [
        (1, 16, 1, False, True),
        (63, 16, 1, True, False),
        (65, 5, 1, True, True),
        (33, 8, 2, False, True),
        (47, 35, 3, True, True),
        (16, 32, 2, True, False),
    ],
)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 5e-3)])
def test_outputs_and_gradients_equal_the_loop(
    path, length, size, writes, gated, erase, dtype, tolerance
):
    arguments = sample((2, 3, length, 2), writes, size, gated=gated, dtype=dtype)
    error = disagreement(path.matrix_state, reference.matrix_state, [*arguments, erase], CPU)
    assert error < tolerance
