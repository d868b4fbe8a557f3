"""Runs as they end, checkpoints written in the background, and the automatic precision."""

import threading
from dataclasses import replace
from functools import partial

import pytest
import torch

from seq_fixtures import assert_same_result, echo_data, small
from seq_models import ModelError, Run, Stage, load_model, resolve_precision, train
from seq_models._training import loop
from seq_models._training.checkpoints import Writer

MAKE = partial(small, "rnn", layers=1)
STAGE = Stage(echo_data(48), echo_data(9, 1), max_epochs=3)


@pytest.fixture
def in_background(monkeypatch):
    monkeypatch.setattr(loop, "Writer", lambda background: Writer(background=True))


def test_each_run_is_announced_once_with_its_checkpoint_on_disk(in_background, tmp_path):
    runs = [Run(learning_rate=r, checkpoint=tmp_path / str(r)) for r in (1e-3, 1e38, 1e-2)]
    announced = []

    def finished(results):
        for index, result in results.items():
            stored = load_model(runs[index].checkpoint).state_dict()
            torch.testing.assert_close(stored, result.model.state_dict(), rtol=0, atol=0)
            announced.append((index, result.failed))

    for _ in range(2):  # the second call finds them ended
        train(MAKE, [STAGE, replace(STAGE, max_epochs=1)], runs, finished=finished)
        assert sorted(announced) == [(0, False), (1, True), (2, False)]
        announced.clear()


def stop_after(steps):
    def progress(now):
        if now.steps_done > steps:
            raise KeyboardInterrupt

    return progress


def test_a_training_that_is_stopped_resumes_from_writes_in_the_background(in_background, tmp_path):
    runs, seen = [Run(checkpoint=tmp_path)], []
    with pytest.raises(KeyboardInterrupt):
        train(MAKE, [STAGE], runs, progress=stop_after(4))
    (resumed,) = train(MAKE, [STAGE], runs, progress=seen.append)
    assert seen[0].steps_done == 4
    assert_same_result(resumed, *train(MAKE, [STAGE]))


def test_a_slow_disk_gets_each_runs_latest_write_and_holds_nothing_up():
    disk, written = threading.Event(), []
    with Writer(background=True) as writer:
        writer.submit("slow", disk.wait)
        for epoch in range(3):
            for run in "ab":
                writer.submit(run, partial(written.append, (run, epoch)))
        assert not written
        disk.set()
    assert written == [("a", 2), ("b", 2)]


@pytest.mark.parametrize("finished", [None, lambda _: pytest.fail("announced, but not stored")])
def test_a_full_disk_is_raised_from_the_background(in_background, tmp_path, monkeypatch, finished):
    def fsync(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        train(MAKE, [replace(STAGE, max_epochs=1)], [Run(checkpoint=tmp_path)], finished=finished)


@pytest.mark.parametrize(
    ("capability", "expected"), [((7, 5), "float32"), ((8, 0), "bf16"), ((12, 0), "bf16")]
)
def test_auto_takes_bf16_only_where_it_is_native(monkeypatch, capability, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert resolve_precision("auto", "cuda") == expected
    assert resolve_precision("float32", "cuda") == resolve_precision("auto", "cpu") == "float32"


def test_auto_resumes_a_checkpoint_of_another_precision_and_says_so(monkeypatch, tmp_path):
    runs = [Run(checkpoint=tmp_path)]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "resolve_precision", lambda *_: "bf16")
        train(MAKE, [STAGE], runs, precision="auto", progress=stop_after(2))
    with pytest.raises(ModelError, match="precision is 'bf16'"):
        train(MAKE, [STAGE], runs)
    (result,) = train(MAKE, [STAGE], runs, precision="auto")
    assert result.backend["precision"] == "bf16+float32"
