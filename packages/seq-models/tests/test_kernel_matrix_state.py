"""The matrix-state kernels against the plain loop: on a GPU, or else in Triton's interpreter."""

import pytest
import torch

from kernel_fixtures import (
    DEVICE,
    DTYPES,
    ON_GPU,
    ROUNDING,
    forget_choices,
    fused_group,
    needs_gpu,
    needs_triton,
    take_the_gpu_path,
    train_epochs,
)
from seq_fixtures import small
from seq_models._ops import matrix_state, selection
from seq_models._ops.backend import record_backends
from seq_models._ops.matrix_state import reference, sample
from seq_models._ops.parity import disagreement
from seq_models._ops.selection import VARIABLE, Variant

pytestmark = needs_triton


@pytest.fixture(autouse=True)
def opted_in(monkeypatch):
    monkeypatch.setenv(VARIABLE, "delta-rule")


def choose_the_first_backend(monkeypatch):
    if ON_GPU:
        forget_choices(monkeypatch)
        monkeypatch.setattr(selection, "seconds", lambda *_, **__: 1.0)
    else:
        take_the_gpu_path(monkeypatch, verdict=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("shape", "writes", "size", "gated", "erase"),
    [
        ((2, 1, 1, 2), 1, 16, False, True),
        ((1, 2, 3, 1), 1, 5, True, False),
        ((1, 1, 11, 1), 3, 35, True, True),
        pytest.param((1, 1, 63, 1), 1, 16, False, True, marks=pytest.mark.slow),
        pytest.param((1, 1, 32, 1), 2, 32, True, False, marks=pytest.mark.slow),
        pytest.param((1, 1, 10_000, 2), 2, 16, False, True, marks=needs_gpu),
    ],
)
def test_outputs_and_gradients_equal_the_loop(dtype, shape, writes, size, gated, erase):
    kernel = matrix_state.backends(Variant(DEVICE, dtype, size))["triton"]
    arguments = [*sample(shape, writes, size, gated=gated, dtype=dtype), erase]
    assert disagreement(kernel, reference.matrix_state, arguments, DEVICE) < ROUNDING[dtype]


def test_the_check_at_first_use_notices_a_kernel_that_ignores_the_decay():
    def faulty(qkv, strength, decay, state, erase):
        ones = None if decay is None else decay * 0 + 1
        return reference.matrix_state(qkv, strength, ones, state, erase)

    variant = Variant(DEVICE, torch.float32, 8)
    assert matrix_state.error(reference.matrix_state, variant, 1, 5) < variant.tolerance
    assert matrix_state.error(faulty, variant, 1, 5) > 0.1


@pytest.mark.parametrize(("named", "backend"), [("", "chunked"), ("delta-rule", "triton")])
def test_a_model_takes_the_kernel_only_when_asked(monkeypatch, named, backend):
    model, tokens = small("mamba2", layers=1).to(DEVICE), torch.tensor([[1, 2, 3]], device=DEVICE)
    expected = small("mamba2", layers=1)(tokens.cpu())
    monkeypatch.setenv(VARIABLE, named)
    choose_the_first_backend(monkeypatch)
    with record_backends() as used:
        torch.testing.assert_close(model(tokens).cpu(), expected, atol=1e-4, rtol=1e-4)
    assert used["matrix_state"] == backend


@pytest.mark.slow
def test_fused_runs_train_on_the_kernel_as_on_the_cpu(monkeypatch):
    settings = {"rows": 3, "layers": 1, "heads": 1}
    expected = train_epochs(fused_group("deltaproduct", "cpu", **settings), 1)
    choose_the_first_backend(monkeypatch)
    with record_backends() as used:
        found = train_epochs(fused_group("deltaproduct", DEVICE, **settings), 1)
    assert used["matrix_state"] == "triton"
    torch.testing.assert_close(found.mean.cpu(), expected.mean, atol=1e-5, rtol=1e-2)
