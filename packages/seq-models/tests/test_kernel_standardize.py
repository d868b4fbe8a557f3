"""The normalisation kernels against PyTorch's: on a GPU, or else in Triton's interpreter."""

import pytest
import torch

from kernel_fixtures import DEVICE, DTYPES, ROUNDING, needs_triton
from seq_models._ops import standardize
from seq_models._ops.parity import disagreement, normal
from seq_models._ops.selection import Variant

pytestmark = needs_triton


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("width", "rows"), list(zip(standardize.WIDTHS, (1, 63, 16, 9), strict=True))
)
def test_rows_match_in_outputs_and_gradients(dtype, width, rows):
    variant = Variant(DEVICE, dtype, width)
    assert (
        standardize.error(standardize.backends(variant)["triton"], variant, rows) < ROUNDING[dtype]
    )


@pytest.mark.parametrize(
    "x", [normal(1, 3, 33)[:, 1:], normal(1, 32, 3).T, torch.ones(2, 32)], ids=["cut", "T", "flat"]
)
def test_views_and_constant_rows_match(x):
    kernel = standardize.backends(Variant(DEVICE, torch.float32, 32))["triton"]
    assert disagreement(kernel, standardize.reference, [x], DEVICE) < ROUNDING[torch.float32]
