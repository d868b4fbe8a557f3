"""The AdamW kernels against the reference: on a GPU, or else in Triton's interpreter."""

import pytest
import torch

from kernel_fixtures import DEVICE, needs_triton
from seq_models._ops import adamw
from seq_models._ops.adamw.reference import AdamWSettings, AdamWState
from seq_models._ops.parity import normal
from seq_models._ops.selection import Variant

pytestmark = [needs_triton, pytest.mark.filterwarnings("ignore::RuntimeWarning")]  # numpy's
VARIANT = Variant(DEVICE, torch.float32)
kernel = adamw.backends(VARIANT)["triton"]


def stepped(gradients):
    runs = len(gradients)
    parameters = normal(0, *gradients.shape).to(DEVICE)
    steps = torch.zeros(runs, dtype=torch.int64, device=DEVICE)
    state = AdamWState(parameters, parameters * 0, parameters * 0, steps, steps == 0)
    settings = AdamWSettings(*torch.full((3, runs), 0.1, device=DEVICE))
    kernel(state, gradients.to(DEVICE), settings)
    return AdamWState(*(x.cpu() for x in state))


@pytest.mark.parametrize("size", [1, 1023, 1024, 2049])
def test_steps_match_for_clipped_unclipped_stopped_and_diverging_runs(size):
    assert adamw.error(kernel, VARIANT, size) < 1e-5


@pytest.mark.parametrize("poison", [torch.nan, torch.inf, 1e30])
def test_a_diverged_run_stops_unchanged_and_disturbs_no_other(poison):
    gradients = normal(1, 3, 1030)
    healthy = stepped(gradients)
    gradients[1, -1] = poison
    state = stepped(gradients)
    assert state.active.tolist() == [True, False, True]
    assert state.steps.tolist() == [1, 0, 1]
    assert torch.equal(state.parameters[1], normal(0, 3, 1030)[1])
    assert not state.mean[1].any() and not state.square[1].any()
    torch.testing.assert_close([x[::2] for x in state], [x[::2] for x in healthy], rtol=0, atol=0)


def test_the_norm_sums_more_chunks_than_fit_one_block(monkeypatch):
    monkeypatch.setattr("seq_models._ops.adamw.fused._BLOCK", 32)
    gradients = normal(1, 1, 32 * 33 + 1)
    clipped = stepped(gradients).mean / (1 - 0.9)
    torch.testing.assert_close(clipped, gradients * 0.1 / gradients.norm())
