"""The fused transformer block against its reference, and inside the models."""

import pytest
import torch

from kernel_fixtures import DEVICE, DTYPES, ROUNDING, needs_triton, take_the_gpu_path
from seq_fixtures import echo_data, shaken, tensors
from seq_models import Cache
from seq_models._ops import block
from seq_models._ops.backend import record_backends
from seq_models._ops.parity import forward_and_backward, normal
from seq_models._ops.selection import VARIABLE, Variant

pytestmark = needs_triton
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def opt_in(monkeypatch):
    monkeypatch.setenv(VARIABLE, "fused-block")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("width", "size", "dropout", "length", "queries", "hidden"),
    [
        (32, 32, True, 5, 7, 33),
        pytest.param(32, 16, False, 67, 65, 1, marks=slow),
        pytest.param(64, 8, True, 3, 2, 64, marks=slow),
        pytest.param(128, 32, False, 1, 1, 20, marks=slow),
    ],
)
def test_outputs_and_gradients_match(dtype, width, size, dropout, length, queries, hidden):
    variant = Variant(DEVICE, dtype, size, dropout=dropout, width=width)
    kernel = block.backends(variant)["triton"]
    assert block.error(kernel, variant, length, queries, hidden) < ROUNDING[dtype]


@slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # numpy's, in the interpreter
def test_a_nan_run_leaves_the_other_bit_for_bit():
    variant = Variant(DEVICE, torch.float32, 32, width=32)
    x, *layers = (
        p.to(DEVICE) for p in (normal(0, 2, 1, 3, 32), *block.random_layers(variant, 2, 5))
    )

    def second_run():
        kernel, arguments = (
            block.backends(variant)["triton"],
            (x, None, 1, 1e4, None, None, *layers),
        )
        return [y[1] for y in forward_and_backward(kernel, arguments, lambda _, out: out.detach())]

    before = second_run()
    for p in (x, *layers):
        p[0] = torch.nan
    torch.testing.assert_close(second_run(), before, rtol=0, atol=0)


def logits_and_gradients(model):
    torch.manual_seed(0)
    tokens, positions, _ = (x.to(DEVICE) for x in tensors(echo_data(1, longest=12, queries=3)))
    with record_backends() as used:
        logits = model(tokens, positions)
    gradients = torch.autograd.grad(logits.square().sum(), list(model.parameters()))
    return [logits, *gradients], used.get("block")


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("rope", {"heads": 2, "dropout": 0.2}),
        pytest.param("learned", {"heads": 4, "layers": 2}, marks=slow),
    ],
)
def test_a_model_gives_the_same_logits_and_gradients(monkeypatch, kind, settings):
    model = shaken(kind, width=32, **settings).to(DEVICE)
    take_the_gpu_path(monkeypatch, verdict=False)
    expected, fallback = logits_and_gradients(model)
    take_the_gpu_path(monkeypatch, verdict=True)
    found, used = logits_and_gradients(model)
    assert (used, fallback) == ("triton", "reference")
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("named", "kind", "settings", "fused"),
    [
        ("fused-block", "rope", {"width": 32, "heads": 2}, True),
        ("", "rope", {"width": 32, "heads": 2}, False),
        ("all", "rope", {"width": 48, "heads": 3}, False),
        ("all", "rope", {"width": 64, "heads": 1}, False),
        ("all", "conv", {"width": 32}, False),
    ],
)
def test_it_runs_on_request_and_only_what_it_covers(monkeypatch, named, kind, settings, fused):
    monkeypatch.setenv(VARIABLE, named)
    take_the_gpu_path(monkeypatch, verdict=False)
    model, tokens = shaken(kind, **settings).to(DEVICE), torch.tensor([[1, 2, 3]], device=DEVICE)
    with record_backends() as used:
        model(tokens, cache=Cache())
        model.attention_weights(tokens)
        assert "block" not in used
        model(tokens)
    assert ("block" in used) == fused
