"""The recurrence's GPU backends against the reference: on a GPU, or else on the CPU."""

import pytest
import torch

from kernel_fixtures import DEVICE, DTYPES, ROUNDING, needs_triton
from seq_models._ops import recurrence
from seq_models._ops.parity import forward_and_backward, normal
from seq_models._ops.selection import VARIABLE, Variant

CELLS = pytest.mark.parametrize("gates", [1, 3, 4], ids=["rnn", "gru", "lstm"])
KERNELS = pytest.mark.parametrize(
    ("name", "size"), [("triton", 32), ("triton", 100), ("triton-stepped", 100)]
)


@pytest.fixture(autouse=True)
def opt_in(monkeypatch):
    monkeypatch.setenv(VARIABLE, "gru")


def lstm_arguments(size, steps=3):
    shapes = [(2, 2, steps, 4 * size), (2, 4 * size, size), (2, 2, size), (2, 2, size)]
    inputs, *rest = (normal(n, *shape).to(DEVICE) / 4 for n, shape in enumerate(shapes))
    return [inputs, None, *rest]


@needs_triton
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("gates", "size", "batch", "steps"),
    [
        pytest.param(gates, *sizes, marks=[pytest.mark.slow] * (gates == 3 and sizes[0] != 63))
        for gates in (1, 3, 4)
        for sizes in [(5, 1, 1), (32, 17, 4), (63, 3, 3), (128, 2, 3), (256, 1, 2)]
    ],
)
def test_the_whole_sequence_matches_in_outputs_and_gradients(gates, dtype, size, batch, steps):
    variant = Variant(DEVICE, dtype, size, gates)
    assert (
        recurrence.error(recurrence.backends(variant)["triton"], variant, batch, steps)
        < ROUNDING[dtype]
    )


@needs_triton
@pytest.mark.parametrize(("gates", "size", "batch"), [(4, 100, 33), (3, 100, 2), (1, 256, 1)])
def test_a_launch_for_each_step_matches_too(gates, size, batch):
    variant = Variant(DEVICE, torch.float32, size, gates)
    stepped = recurrence.backends(variant)["triton-stepped"]
    assert recurrence.error(stepped, variant, batch, steps=2) < ROUNDING[torch.float32]


@CELLS
def test_the_cudnn_route_matches(gates):
    variant = Variant(DEVICE, torch.float32, 19, gates)
    assert recurrence.error(recurrence.backends(variant)["cudnn"], variant) < variant.tolerance


@needs_triton
@KERNELS
def test_inference_keeps_nothing_and_gives_the_same_bits(name, size):
    kernel = recurrence.backends(Variant(DEVICE, torch.float32, size, 4))[name]
    arguments = lstm_arguments(size, steps=2)
    with torch.no_grad():
        lean = kernel(*arguments)
    torch.testing.assert_close(lean, kernel(*arguments), rtol=0, atol=0)


@needs_triton
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # numpy's, in the interpreter
def test_a_nan_run_leaves_the_other_bit_for_bit():
    kernel = recurrence.backends(Variant(DEVICE, torch.float32, 32, 4))["triton"]
    arguments = lstm_arguments(32)

    def second_run():
        return [x[1] for x in forward_and_backward(kernel, arguments, lambda _, out: out.detach())]

    before = second_run()
    for x in (arguments[0], *arguments[2:]):
        x[0] = torch.nan
    torch.testing.assert_close(second_run(), before, rtol=0, atol=0)


@needs_triton
def test_a_second_backward_gives_the_same_gradients():
    kernel = recurrence.backends(Variant(DEVICE, torch.float32, 32, 4))["triton"]
    arguments = [x if x is None else x.requires_grad_() for x in lstm_arguments(32)]
    loss = sum(x.sum() for x in kernel(*arguments))
    leaves = [x for x in arguments if x is not None]
    first = torch.autograd.grad(loss, leaves, retain_graph=True)
    torch.testing.assert_close(torch.autograd.grad(loss, leaves), first, rtol=0, atol=0)


@pytest.mark.parametrize(("dtype", "size"), [(torch.float32, 257), (torch.float64, 64)])
def test_what_the_kernels_do_not_cover_goes_to_cudnn(dtype, size):
    assert list(recurrence.backends(Variant(DEVICE, dtype, size, 4))) == ["cudnn"]


def test_the_gru_goes_to_cudnn_unless_its_kernel_is_asked_for(monkeypatch):
    monkeypatch.delenv(VARIABLE)
    assert list(recurrence.backends(Variant(DEVICE, torch.float32, 64, 3))) == ["cudnn"]
