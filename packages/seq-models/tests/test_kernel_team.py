"""The LSTM whose weights stay resident across a team of programs."""

import pytest
import torch

from kernel_fixtures import DEVICE, ON_GPU, ROUNDING, fused_group, take_the_gpu_path, train_epochs
from kernel_interpreter import run_programs_together
from seq_models._ops import recurrence
from seq_models._ops.backend import record_backends
from seq_models._ops.parity import normal
from seq_models._ops.recurrence import team, tiling
from seq_models._ops.selection import VARIABLE, Variant

DTYPE = torch.bfloat16 if ON_GPU else torch.float32
WIDE = 200 if ON_GPU else 100  # the least that needs a team, and is padded

interpreted = pytest.mark.skipif(ON_GPU, reason="needs Triton's interpreter")


@pytest.fixture(autouse=True)
def opt_in(monkeypatch):
    monkeypatch.setenv(VARIABLE, "resident-lstm")
    monkeypatch.setattr(tiling, "TEAM_DTYPES", (DTYPE,))
    monkeypatch.setattr(team, "PATIENCE", team.PATIENCE if ON_GPU else 5000)


@pytest.fixture
def step_by_step(monkeypatch):
    monkeypatch.setattr(team, "spans", lambda steps: [(t, t + 1) for t in range(steps)])
    monkeypatch.setattr(team, "PATIENCE", 0)  # the count must be there at the first look


def error(size, batch, steps):
    variant = Variant(DEVICE, DTYPE, size, 4)
    return recurrence.error(recurrence.backends(variant)["triton-team"], variant, batch, steps)


def forward(steps):
    shapes = [(1, 2, steps, 4 * WIDE), (1, 4 * WIDE, WIDE), (1, 2, WIDE), (1, 2, WIDE)]
    inputs, *rest = (normal(n, *shape).to(DEVICE, DTYPE) / 4 for n, shape in enumerate(shapes))
    return recurrence.backends(Variant(DEVICE, DTYPE, WIDE, 4))["triton-team"](inputs, None, *rest)


@pytest.mark.usefixtures("step_by_step")
@pytest.mark.parametrize(
    ("size", "batch", "steps", "kib"),
    [
        (WIDE, 1, 2, 227),
        pytest.param(WIDE, 33, 2, 227, marks=pytest.mark.slow),
        pytest.param(256, 3, 3, 163, marks=pytest.mark.slow),
        pytest.param(256, 17, 1, 99, marks=pytest.mark.slow),
    ],
)
def test_one_step_at_a_time_matches_in_outputs_and_gradients(monkeypatch, size, batch, steps, kib):
    room = min(kib * 1024, tiling.shared_memory(DEVICE))
    monkeypatch.setattr(tiling, "shared_memory", lambda _: room)
    monkeypatch.setattr(tiling, "multiprocessors", lambda _: 7)  # too few for all teams at once
    assert error(size, batch, steps) < ROUNDING[DTYPE]


def test_one_launch_matches_when_a_program_lags(monkeypatch):
    if not ON_GPU:
        run_programs_together(monkeypatch, late=1)
    assert error(WIDE, batch=3, steps=3) < ROUNDING[DTYPE]


@interpreted
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # numpy's, on what was never written
def test_without_its_barrier_the_same_launch_goes_wrong(monkeypatch):
    run_programs_together(monkeypatch, late=1)
    monkeypatch.setattr(team, "_wait", lambda counter, goal, patience: patience)
    assert error(WIDE, batch=3, steps=2) > 0.01


@interpreted
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_team_that_is_not_resident_ends_in_an_error(monkeypatch):
    monkeypatch.setattr(team, "PATIENCE", 3)
    with pytest.raises(RuntimeError, match="waited in vain"):
        forward(steps=3)


@pytest.mark.usefixtures("step_by_step")
def test_inference_keeps_nothing_and_gives_the_same_bits():
    with torch.no_grad():
        lean = forward(steps=2)
    torch.testing.assert_close(lean, forward(steps=2), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("named", "size", "gates", "offered"),
    [
        ("resident-lstm", 256, 4, True),
        ("", 256, 4, False),
        ("all", 32, 4, False),
        ("all", 256, 3, False),
    ],
)
def test_it_is_offered_on_request_to_wide_lstms(monkeypatch, named, size, gates, offered):
    monkeypatch.setenv(VARIABLE, named)
    assert ("triton-team" in recurrence.backends(Variant(DEVICE, DTYPE, size, gates))) == offered


@interpreted
@pytest.mark.slow
@pytest.mark.usefixtures("step_by_step")
def test_training_steps_equal_those_through_the_reference(monkeypatch):
    def trained(kernels):
        take_the_gpu_path(monkeypatch, verdict=kernels)
        group = fused_group("lstm", DEVICE, replay=False, rows=2, width=WIDE, layers=1)
        with record_backends() as used:
            return train_epochs(group, 1), used["recurrence"]

    (found, used), (expected, plain) = trained(True), trained(False)
    assert (used, plain) == ("triton-team", "reference")
    torch.testing.assert_close(found.mean, expected.mean, rtol=1e-3, atol=1e-6)
    torch.testing.assert_close(found.log, expected.log, rtol=1e-4, atol=1e-4)
