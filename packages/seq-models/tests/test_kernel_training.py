"""Whole training steps through the kernels, against the same steps through the references."""

import pytest
import torch
from torch import nn

from kernel_fixtures import (
    DEVICE,
    ON_GPU,
    fused_group,
    needs_triton,
    take_the_gpu_path,
    train_epochs,
)
from seq_fixtures import echo_data, shaken, small, tensors
from seq_models._ops.backend import record_backends
from seq_models._ops.parity import relative_error
from seq_models._ops.selection import VARIABLE

TRANSFORMER = {"attention": "triton", "standardize": "triton", "adamw": "triton"}
BLOCK = {"block": "triton", "standardize": "triton", "adamw": "triton"}
RECURRENT = {"recurrence": "triton", "adamw": "triton"}


@needs_triton
@pytest.mark.parametrize(
    ("kind", "settings", "backends"),
    [
        ("rope", {"width": 32, "heads": 1, "dropout": 0.2}, TRANSFORMER),
        ("conv", {"width": 32, "heads": 1}, TRANSFORMER),
        ("lstm", {}, RECURRENT),
        ("rnn", {}, RECURRENT),
        pytest.param("gru", {}, RECURRENT, marks=pytest.mark.slow),
        pytest.param(
            "rope", {"width": 32, "heads": 2, "dropout": 0.2}, BLOCK, marks=pytest.mark.slow
        ),
    ],
)
@pytest.mark.slow
def test_steps_through_the_kernels_equal_steps_through_the_references(
    monkeypatch, kind, settings, backends
):
    monkeypatch.setenv(VARIABLE, "all" if "block" in backends else "gru")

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


@pytest.mark.parametrize(
    ("named", "backend"), [("", "cudnn"), pytest.param("gru", "triton", marks=needs_triton)]
)
def test_the_gru_on_the_gpus_path_equals_torchs_in_logits_and_gradients(
    monkeypatch, named, backend
):
    model, tokens = shaken("gru"), torch.tensor([[1, 5, 2], [0, 3, 3]])
    peer = nn.GRU(19, 19, num_layers=2, batch_first=True)
    weights = {
        f"{name}_l{n}": parameter[0]
        for n, layer in enumerate(model.layers)
        for name, parameter in layer.named_parameters()
    }

    def with_gradients(logits):
        gradients = torch.autograd.grad(logits.square().sum(), list(model.parameters()))
        return [x.detach().cpu() for x in (logits, *gradients)]

    rows, _ = torch.func.functional_call(peer, weights, model.embedding[0][tokens])
    expected = with_gradients(rows @ model.head.weight[0])
    monkeypatch.setenv(VARIABLE, named)
    take_the_gpu_path(monkeypatch, verdict=True)
    with record_backends() as used:
        found = with_gradients(model.to(DEVICE)(tokens.to(DEVICE)))
    assert used == {"recurrence": backend}
    assert relative_error(found, expected) < (3e-3 if ON_GPU else 1e-5)  # cuDNN uses TF32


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
