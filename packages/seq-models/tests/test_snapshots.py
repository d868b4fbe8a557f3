"""Models kept along a training."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import pytest
import torch

from seq_fixtures import assert_same_result, echo_data, small, users_model
from seq_models import ModelError, Run, Stage, evaluate, load_snapshots, train
from seq_models._training.trainer import snapshot_steps
from simulated_cuda import train_on_a_simulated_card

DATA = echo_data(12, longest=12, queries=3)
STAGES = [Stage(DATA, DATA, max_steps=steps, validate_every=3) for steps in (7, 9)]
RUNS = [Run(seed=seed, learning_rate=0.01) for seed in range(2)]
MAKE = partial(small, "rnn", layers=1)


def weights(snapshots):
    return {step: model.state_dict() for step, model in snapshots.items()}


def test_the_steps_are_distinct_and_crowd_the_start():
    assert snapshot_steps(5, 800) == [0, 100, 200, 400, 800]
    assert snapshot_steps(12, 1000) == [0, 10, 16, 25, 40, 63, 100, 158, 251, 398, 631, 1000]
    for total in range(1, 40):
        for count in range(45):
            steps = snapshot_steps(count, total)
            assert len(steps) == min(count, total + 1) and steps[-1:] == [total][:count]
            assert all(0 <= a < b for a, b in pairwise(steps))


@pytest.mark.parametrize("step", ["sharded", "fused", "own"])
def test_a_snapshot_has_the_loss_that_the_next_step_saw_and_changes_nothing(monkeypatch, step):
    if step == "fused":
        train_on_a_simulated_card(monkeypatch)
    make = (lambda seed: torch.nn.Sequential(MAKE(seed))) if step == "own" else MAKE
    stages = [Stage(DATA, DATA, max_steps=16)]  # a batch is the whole data
    for result, plain in zip(
        train(make, stages, RUNS, snapshots=5), train(make, stages, RUNS), strict=True
    ):
        assert_same_result(result, plain)
        assert list(result.snapshots) == [0, 2, 4, 8, 16] and not plain.snapshots
        losses = [*result.stages[0].losses, result.stages[0].validation_losses[-1]]
        for at, model in result.snapshots.items():
            assert not model.training
            assert evaluate(model, DATA).loss == pytest.approx(losses[at], rel=1e-5)


@pytest.mark.parametrize("make", [MAKE, users_model])
def test_snapshots_survive_a_resume_and_open_from_the_folder(make, tmp_path):
    def progress(now):
        if now.steps_done == stop:
            raise KeyboardInterrupt

    call = partial(train, make, STAGES, batch_size=3, snapshots=5)
    (expected,), runs = call(RUNS[:1]), [replace(RUNS[0], checkpoint=tmp_path)]
    for stop in (5, 9):  # noqa: B007
        with pytest.raises(KeyboardInterrupt):
            call(runs, progress=progress)
    assert list(expected.snapshots) == [0, 2, 4, 8, 16]
    found = [call(runs)[0].snapshots for _ in range(2)] + [load_snapshots(tmp_path, into=make(9))]
    for snapshots in found:
        torch.testing.assert_close(weights(snapshots), weights(expected.snapshots), rtol=0, atol=0)
    with pytest.raises(ModelError, match="snapshots is 5, not 3"):
        call(runs, snapshots=3)
    (tmp_path / "state.safetensors").unlink()
    call(runs, snapshots=0)
    with pytest.raises(ModelError, match="no snapshots"):
        load_snapshots(tmp_path)


def test_a_run_that_ends_early_keeps_its_last_step_and_a_diverged_one_what_came_before():
    stage = Stage(DATA, DATA, max_steps=16, validate_every=5, threshold=0)
    early, wild = train(MAKE, [stage], [Run(), Run(learning_rate=1e38)], snapshots=5)
    assert list(early.snapshots) == [0, 2, 4, 5]
    assert wild.failed and max(wild.snapshots) <= len(wild.stages[0].losses) < 5
