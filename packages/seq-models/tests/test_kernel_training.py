"""Whole training steps through the kernels, against the same steps through the references."""

import pytest
import torch

from kernel_fixtures import DEVICE, fused_group, needs_triton, take_the_gpu_path, train_epochs
from seq_fixtures import echo_data, small, tensors
from seq_models._ops.backend import record_backends

TRANSFORMER = {"attention": "triton", "standardize": "triton", "adamw": "triton"}
RECURRENT = {"recurrence": "triton", "adamw": "triton"}


@needs_triton
@pytest.mark.parametrize(
    ("kind", "settings", "backends"),
    [
        ("rope", {"width": 32, "heads": 1, "dropout": 0.2}, TRANSFORMER),
        ("conv", {"width": 32, "heads": 1}, TRANSFORMER),
        ("lstm", {}, RECURRENT),
        ("rnn", {}, RECURRENT),
    ],
)
def test_steps_through_the_kernels_equal_steps_through_the_references(
    monkeypatch, kind, settings, backends
):
    def trained(kernels):
        take_the_gpu_path(monkeypatch, verdict=kernels)
        with record_backends() as used:
            result = train_epochs(fused_group(kind, DEVICE, replay=False, rows=3, **settings), 1)
        return result, {operator: used[operator] for operator in backends}

    (found, used), (expected, plain) = trained(True), trained(False)
    assert used == backends and set(plain.values()) == {"reference"}
    # The moments hold the gradients. Adam would blow up the rounding of those that are truly zero.
    torch.testing.assert_close(found.mean, expected.mean, rtol=1e-3, atol=1e-6)
    torch.testing.assert_close(found.log, expected.log, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kind", ["rope", "lstm"])
def test_torch_func_gets_the_references(monkeypatch, kind):
    model, (tokens, positions, _) = small(kind), tensors(echo_data(2))
    take_the_gpu_path(monkeypatch, verdict=False)
    expected = torch.autograd.grad(model(tokens, positions).sum(), list(model.parameters()))
    take_the_gpu_path(monkeypatch, verdict=True)
    found = torch.func.grad(
        lambda weights: torch.func.functional_call(model, weights, (tokens, positions)).sum()
    )(dict(model.named_parameters()))
    torch.testing.assert_close(tuple(found.values()), expected, rtol=1e-3, atol=1e-4)
