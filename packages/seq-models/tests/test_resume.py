"""A run goes on from its checkpoint as if it had never stopped."""

import errno
import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from seq_fixtures import assert_same_result, echo_data, small, users_model
from seq_models import ModelError, Run, Stage, load_model, train

STAGES = [Stage(echo_data(30, seed), echo_data(8, 9), max_epochs=2) for seed in (0, 1)]
MODELS = {
    "transformer": partial(small, "rope", dropout=0.1),
    "lstm": partial(small, "lstm"),
    "own": users_model,
}


@pytest.fixture(autouse=True)
def without_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


def stop_at(step):
    def progress(now):
        if now.steps_done >= step:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize("kind", MODELS)
def test_stopping_in_every_epoch_and_regrouping_changes_no_bit(kind, tmp_path):
    runs = [Run(seed=s, learning_rate=1e-2, checkpoint=tmp_path / str(s)) for s in np.arange(2)]
    expected = train(MODELS[kind], STAGES, [replace(run, checkpoint=None) for run in runs])
    for step in (1, 3, 5, 7):
        with pytest.raises(KeyboardInterrupt):
            train(MODELS[kind], STAGES, runs[:1], progress=stop_at(step))
    with pytest.raises(KeyboardInterrupt):
        train(MODELS[kind], STAGES, runs[1:], progress=stop_at(5))
    seen = []
    found = train(MODELS[kind], STAGES, runs[::-1], progress=seen.append)[::-1]
    assert seen[0].steps_done == 6 + 4
    for ours, theirs in zip(found, expected, strict=True):
        assert_same_result(ours, theirs)
        best = load_model(ours.run.checkpoint, into=MODELS[kind](5))
        torch.testing.assert_close(best.state_dict(), ours.model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("rate", [1e-2, 1e30])
def test_a_finished_or_failed_run_is_not_trained_again(rate, tmp_path):
    call = partial(
        train, MODELS["transformer"], STAGES, [Run(learning_rate=rate, checkpoint=tmp_path)]
    )
    (first,), seen = call(), []
    (again,) = call(progress=seen.append)
    assert_same_result(first, again)
    assert len(seen) == 1
    assert again.backend == first.backend


@pytest.mark.parametrize("failing_write", [1, 2, 3, 4])
def test_a_full_disk_loses_at_most_an_epoch(failing_write, tmp_path, monkeypatch):
    runs, writes = [Run(checkpoint=tmp_path)], []

    def fsync(descriptor):
        writes.append(descriptor)
        if len(writes) == failing_write:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        train(MODELS["lstm"], STAGES, runs)
    (tmp_path / ".state.safetensors.0.partial").write_text("as a killed process leaves it")
    assert_same_result(*train(MODELS["lstm"], STAGES, [*runs, Run()]))
    assert {p.name for p in tmp_path.iterdir()} == {"model.safetensors", "state.safetensors"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"batch_size": 8}, "batch_size is 24, not 8"),
        ({"stages": STAGES[::-1]}, "train data"),
        ({"stages": STAGES[:1]}, r"stages\[1\]"),
        ({"make_model": partial(small, "lstm", dropout=0.1)}, "its model is"),
    ],
)
def test_another_runs_folder_is_refused_and_left_whole(change, message, tmp_path):
    call = {"make_model": MODELS["lstm"], "stages": STAGES, "runs": [Run(checkpoint=tmp_path)]}
    train(**call)
    before = {p: p.read_bytes() for p in tmp_path.iterdir()}
    with pytest.raises(ModelError, match=message):
        train(**call | change)
    assert before == {p: p.read_bytes() for p in tmp_path.iterdir()}


def test_a_damaged_state_is_refused(tmp_path):
    (tmp_path / "state.safetensors").write_bytes(b"\x10" * 40)
    with pytest.raises(ModelError, match="damaged"):
        train(MODELS["lstm"], STAGES, [Run(checkpoint=tmp_path)])


@pytest.mark.parametrize(
    ("sample", "make"),
    [
        ("run-v1", partial(small, "rnn", width=4, layers=1)),
        ("transformer-run-v1", partial(small, "rope", width=4, layers=1, heads=2, mlp_width=4)),
    ],
)
def test_a_folder_of_format_1_resumes(sample, make, tmp_path):
    """The sample was stopped in the second epoch of this call."""
    folder = shutil.copytree(Path(__file__).parent / "samples" / sample, tmp_path / "run")
    call, seen = partial(train, make, STAGES), []
    (resumed,) = call([Run(checkpoint=folder)], progress=seen.append)
    (fresh,) = call([Run()])
    assert seen[0].steps_done == 2
    torch.testing.assert_close(resumed.model.state_dict(), fresh.model.state_dict())
