"""The CPU kernels against their references in float64: outputs and every gradient."""

from functools import partial

import pytest
import torch
from torch.nn import functional as F

from seq_models._ops import lookup, threads
from seq_models._ops.adamw import cpu as adamw_cpu
from seq_models._ops.adamw import reference as adamw_reference
from seq_models._ops.attention import cpu as attention_cpu
from seq_models._ops.attention import reference as attention_reference
from seq_models._ops.attention import sdpa
from seq_models._ops.attention.by_token import token_shares
from seq_models._ops.dense import affine, affine_by_row
from seq_models._ops.dropout import Dropout
from seq_models._ops.parity import disagreement, forward_and_backward, normal
from seq_models._ops.recurrence import cpu as recurrence_cpu
from seq_models._ops.recurrence import reference as recurrence_reference

error = partial(disagreement, device=torch.device("cpu"))


def integers(end, *shape):
    return torch.randint(end, shape, generator=torch.Generator().manual_seed(0))


@pytest.fixture(params=[1, 3], ids=["one thread", "three threads"])
def any_threads(request, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: request.param)
    monkeypatch.setattr(threads, "_LEAST_SHARE", 1)


def attention_arguments(size, length, count, base, scale=1.0):
    positions = None if count is None else integers(length, 2, 3, count)
    q, k, v = (
        normal(n, 2, 3, rows, 2, size) for n, rows in enumerate([count or length, length, length])
    )
    return [q * scale, k, v, positions, base]


ATTENTION_SHAPES = [
    (16, 211, 21, 1e4),
    (8, 63, None, 1e4),
    (6, 97, 16, 1e4),
    (33, 130, 5, None),
    (32, 1, None, 1e4),
]


@pytest.mark.parametrize("shape", ATTENTION_SHAPES)
@pytest.mark.parametrize("fast", [attention_cpu.attention, sdpa.attention])
def test_attention_equals_its_reference(fast, shape):
    assert error(fast, attention_reference.attention, attention_arguments(*shape)) < 2e-5


def test_attention_takes_scores_whose_exponentials_overflow():
    arguments = attention_arguments(16, 63, None, 1e4, scale=100.0)
    assert error(attention_cpu.attention, attention_reference.attention, arguments) < 1e-4


def test_scored_rows_in_several_blocks_equal_the_reference(monkeypatch):
    monkeypatch.setattr(sdpa, "_MASK_CELLS", 2000)
    arguments = attention_arguments(8, 63, 17, 1e4)
    assert error(sdpa.attention, attention_reference.attention, arguments) < 2e-5


@pytest.mark.parametrize("count", [None, 2])
def test_pytorchs_attention_gets_no_more_sequences_than_a_cuda_grid_holds(monkeypatch, count):
    kernel = torch.nn.functional.scaled_dot_product_attention

    def limited(q, *arguments, **options):
        assert len(q) <= 65_535
        return kernel(q, *arguments, **options)

    monkeypatch.setattr(sdpa.F, "scaled_dot_product_attention", limited)
    generator = torch.Generator().manual_seed(0)
    q, k, v = torch.randn(3, 3, 21_847, 3, 1, 2, generator=generator)
    positions = count and torch.randint(3, (3, 21_847, count), generator=generator)
    arguments = q[:, :, :count], k, v, positions, None
    expected = attention_reference.attention(*arguments)
    torch.testing.assert_close(sdpa.attention(*arguments), expected)


@pytest.mark.usefixtures("any_threads")
@pytest.mark.parametrize("count", [None, 19])
def test_attention_drops_the_weights_that_the_mask_names(count):
    arguments = attention_arguments(16, 113, count, 1e4)
    rows = torch.arange(113) if count is None else arguments[3]
    mask = Dropout(0.3, integers(2**31, 2, 3)).mask(range(2), rows, 113)

    def plain(q, k, v, positions, base):
        weights = mask(attention_reference.attention_weights(q, k, positions, base))
        return torch.einsum("rbhqt,rbthd->rbqhd", weights, v)

    assert error(partial(attention_cpu.attention, mask=mask), plain, arguments) < 2e-5


@pytest.mark.usefixtures("any_threads")
@pytest.mark.parametrize(("heads", "base"), [(4, 1e4), (2, 1e4), (5, None), (8, 1e4)])
def test_token_shares_equal_attention_weights_summed_by_token(heads, base):
    def plain(q, k, tokens, base):
        weights = attention_reference.attention_weights(q[0][tokens], k[0][tokens], None, base)
        return torch.einsum("rbhqt,rbtv->rbqvh", weights, F.one_hot(tokens, 7).double())

    tokens = integers(6, 1, 5, 63)  # the last token never occurs
    arguments = [normal(0, 1, 7, heads, 6), normal(1, 1, 7, heads, 6), tokens, base]
    assert error(token_shares, plain, arguments) < 2e-5


def test_token_shares_decline_scores_that_could_underflow():
    q, k = normal(0, 1, 7, 4, 6), normal(1, 1, 7, 4, 6)
    assert token_shares(100 * q, k, integers(7, 1, 5, 63), 1e4) is None


@pytest.mark.usefixtures("any_threads")
@pytest.mark.parametrize("from_table", [False, True])
@pytest.mark.parametrize("gates", [1, 3, 4])
@pytest.mark.parametrize(
    ("runs", "batch", "length", "width"), [(1, 7, 63, 32), (2, 1, 1, 19), (1, 241, 3, 5)]
)
def test_recurrence_equals_its_reference(runs, batch, length, width, gates, from_table):
    rows = (5,) if from_table else (batch, length)
    arguments = [
        normal(0, runs, *rows, (4 if gates == 3 else gates) * width),
        integers(5, runs, batch, length) if from_table else None,
        normal(1, runs, gates * width, width) * width**-0.5,
        normal(2, runs, batch, width),
        normal(3, runs, batch, width) if gates == 4 else None,
    ]
    assert error(recurrence_cpu.recurrence, recurrence_reference.recurrence, arguments) < 2e-5


@pytest.mark.parametrize("gates", [1, 3, 4])
def test_wide_panels_give_the_bits_of_narrow_ones(monkeypatch, gates):
    arguments = [
        normal(0, 1, 7, 9, (4 if gates == 3 else gates) * 128),
        None,
        normal(1, 1, gates * 128, 128) / 16,
        normal(2, 1, 7, 128),
        normal(3, 1, 7, 128) if gates == 4 else None,
    ]

    def results(wide):
        monkeypatch.setattr(recurrence_cpu, "has_wide_registers", lambda: wide)
        return forward_and_backward(recurrence_cpu.recurrence, arguments, lambda _, x: x.detach())

    torch.testing.assert_close(results(True), results(False), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("rows", "cost", "unit", "ends"),
    [(24, 2**30, 6, [6, 12, 24]), (7, 2**30, 6, [6, 7]), (2, 2**30, 1, [1, 2]), (24, 9, 1, [24])],
)
def test_rows_are_spread_over_threads_only_where_that_pays(monkeypatch, rows, cost, unit, ends):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    slices = threads.spread(lambda own: own, rows, cost, unit)
    assert slices == list(map(slice, [0, *ends], ends))


def test_saturated_gates_are_exact_and_nan_is_kept():
    inputs = torch.linspace(-1e4, 1e4, 64).view(1, 1, 1, 64).repeat(1, 2, 1, 1)
    inputs[0, 1, 0, 0] = torch.nan
    arguments = (inputs, None, torch.zeros(1, 64, 64), torch.zeros(1, 2, 64), None)
    found, _, _ = recurrence_cpu.recurrence(*arguments)
    torch.testing.assert_close(found, inputs.tanh(), equal_nan=True)


def test_a_vanishing_gradient_never_becomes_denormal():
    inputs = normal(0, 1, 2, 400, 64).requires_grad_()
    state = torch.zeros(1, 2, 16)
    _, last, _ = recurrence_cpu.recurrence(inputs, None, 0.1 * normal(1, 1, 64, 16), state, state)
    sizes = torch.autograd.grad(last.sum(), inputs)[0].abs()
    assert sizes[:, :, 0].max() == 0
    assert sizes[sizes > 0].min() > torch.finfo().tiny


@pytest.mark.parametrize("fast", [lookup.sum_rows_on_cpu, lookup.sum_rows_by_product])
def test_sums_of_rows_equal_their_reference(fast):
    arguments = [normal(0, 2, 13, 32), integers(13, 2, 63, 3)]
    assert error(fast, lookup.reference, arguments) < 2e-5


def test_a_product_for_each_row_equals_one_product():
    arguments = [normal(0, 2, 3, 9, 5), normal(1, 2, 5, 7), normal(2, 2, 7)]
    assert error(affine_by_row, affine, arguments) < 2e-5


def test_adamw_equals_its_reference_and_skips_a_run_that_is_not_finite():
    settings = adamw_reference.AdamWSettings(
        torch.tensor([1e-2, 1e-3, 1e-2]), torch.tensor([0.1, 0, 0]), torch.tensor([1, torch.inf, 1])
    )
    states = []
    for implementation in (adamw_cpu, adamw_reference):
        moments = torch.zeros(2, 3, 63)
        state = adamw_reference.AdamWState(
            normal(9, 3, 63), *moments, torch.tensor([0, 7, 0]), torch.ones(3, dtype=torch.bool)
        )
        for step in range(4):
            gradients = normal(step, 3, 63)
            gradients[2, 5] = torch.inf if step == 2 else 0
            implementation.adamw(state, gradients, settings)
        states.append(state)
    torch.testing.assert_close(*states)
    assert states[0].steps.tolist() == [4, 11, 2]
