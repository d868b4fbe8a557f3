"""The recurrence of Mamba-2, DeltaNet and DeltaProduct: its fast paths against the plain loop."""

import pytest
import torch
from torch.nn import functional as F

from seq_fixtures import echo_data, small, tensors
from seq_models._models.matrix_memory import Decay
from seq_models._ops import threads
from seq_models._ops.matrix_state import chunked, cpu, reference, sample
from seq_models._ops.parity import disagreement, forward_and_backward, normal, relative_error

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
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 5e-5), (torch.bfloat16, 5e-3)])
def test_outputs_and_gradients_equal_the_loop(
    path, length, size, writes, gated, erase, dtype, tolerance
):
    arguments = sample((2, 3, length, 2), writes, size, gated=gated, dtype=dtype)
    error = disagreement(path.matrix_state, reference.matrix_state, [*arguments, erase], CPU)
    assert error < tolerance


@PATHS
@pytest.mark.parametrize("beta", [0.0, 2.0])
def test_a_strength_of_0_keeps_the_state_and_one_of_2_reflects_it(path, beta):
    qkv, strength, _, state = sample((1, 2, 63, 2), 2, 16, gated=False, dtype=torch.float32)
    arguments = [qkv, torch.full_like(strength, beta), None, state, True]
    assert disagreement(path.matrix_state, reference.matrix_state, arguments, CPU) < 1e-5
    qkv[..., 3:, :] = 0  # without values, only the transitions are left
    _, last = path.matrix_state(*arguments)
    torch.testing.assert_close(last.mT @ last, state.mT @ state, atol=1e-3, rtol=1e-3)
    assert torch.equal(last, state) == (beta == 0)


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["reflections", "signs"])
def test_rounding_stays_small_over_10_000_steps_that_forget_nothing(rule):
    qkv, strength, decay, state = sample((1, 1, 10_000, 1), 1, 16, gated=True, dtype=torch.float32)
    if rule == "reflections":
        arguments = [qkv, 2.0 * (strength > 1), None, state, True]
    else:
        arguments = [qkv, strength, 1 - 2.0 * (decay < 0), state, False]

    def results(path, dtype):
        cast = [x.to(dtype) if isinstance(x, torch.Tensor) else x for x in arguments]
        return forward_and_backward(path.matrix_state, cast, lambda n, x: normal(n, *x.shape).to(x))

    expected = results(reference, torch.float64)
    for path in (cpu, chunked):
        assert relative_error(results(path, torch.float32), expected) < 1e-4


@PATHS
def test_a_run_that_diverges_leaves_the_others_alone(path):
    qkv, *others = sample((2, 1, 20, 2), 1, 8, gated=True, dtype=torch.float32)
    expected, _ = path.matrix_state(qkv, *others, True)
    qkv[0, 0, 3] = torch.nan
    found, _ = path.matrix_state(qkv, *others, True)
    assert found[0, 0, 3:].isnan().all() and torch.equal(found[1], expected[1])


def test_the_bits_do_not_depend_on_the_number_of_threads(monkeypatch):
    model, found = small("deltaproduct"), []
    tokens, _, _ = tensors(echo_data(5))
    monkeypatch.setattr(threads, "_LEAST_SHARE", 1)
    for count in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda count=count: count)
        found.append(torch.autograd.grad(model(tokens).sin().sum(), list(model.parameters())))
    torch.testing.assert_close(*found, rtol=0, atol=0)


def test_mamba2s_recurrence_and_gate_equal_those_of_transformers():
    theirs = pytest.importorskip("transformers.models.mamba2.modeling_mamba2")
    if not hasattr(theirs, "mamba2_chunk_scan"):
        pytest.skip("this version of transformers does not offer the scan by itself")
    qkv, x, _, state = sample((1, 2, 63, 3), 1, 8, gated=False, dtype=torch.float32)
    gate = Decay(3, torch.Generator().manual_seed(0))

    def ours(qkv, x, state):
        step, decay = gate(x)
        return cpu.matrix_state(qkv, step[..., None], decay, state, False)

    def scan(qkv, x, state):
        q, k, v = qkv[0].unbind(3)
        out, last = theirs.mamba2_chunk_scan(
            v, x[0], -gate.log_rate[0].exp(), k, q, 16,
            dt_bias=gate.bias[0], initial_states=state[0].mT, dt_softplus=True,
            return_final_states=True,
        )  # fmt: skip
        return F.rms_norm(out, (8,), eps=1e-5)[None], last.mT[None]

    assert disagreement(ours, scan, [qkv, 3 * x[..., 0], state], CPU) < 1e-5
