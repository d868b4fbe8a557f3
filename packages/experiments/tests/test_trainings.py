"""Real, tiny trainings through the command: resuming, sharing, and users' own models."""

import json
import random
import shutil
import subprocess
import time
from pathlib import Path

import pytest
import torch

import icl_data
import seq_models
from dfa_experiments._work import sequence_model
from experiments_command import TINY, experiments, metric, rows, started, until, values

OWN_MODEL = """
import multiprocessing
import os
from torch import nn
from seq_models import TokenModel

class Block(nn.Module):
    def __init__(self, width, both_ways):
        super().__init__()
        size = width // (1 + both_ways)
        self.gru = nn.GRU(width, size, batch_first=True, bidirectional=both_ways)
        self.drop = nn.Dropout(0.1)

    def forward(self, x):
        if self.training and self.gru.input_size == 6 and multiprocessing.parent_process():
            os._exit(7)
        return self.drop(self.gru(x)[0])

def make(vocab_size, num_classes, width=8, both_ways=False):
    block = Block(width, both_ways)
    return TokenModel(block, width=width, vocab_size=vocab_size, num_classes=num_classes)
"""


def weights(folder):
    found = Path(folder).glob("runs/models/*/model.safetensors")
    return {path.parent.name: path.read_bytes() for path in found}


@pytest.fixture
def own_model(workdir):
    """Under a name of its own, because a process imports a module once."""
    path = workdir / f"own_{workdir.parent.name}.py"
    path.write_text(OWN_MODEL)
    return path


@pytest.mark.slow
def test_studies_share_a_model_whose_checkpoint_loads_alone():
    shared = *TINY, "model=conv-attention", "epochs=2", "curriculum=none"
    experiments("run", "icl-recurrent", *shared, "lr=3e-3,1e30", "--out", "out", code=1)
    assert "Training failed" in Path("out/report.html").read_text()
    log = experiments("run", "icl-length", *shared, "query_length=30,45", "--out", "second")
    assert "training" not in log
    ((key, stored),) = weights("second").items()
    assert weights("out")[key] == stored

    model = seq_models.load_model(f"second/runs/models/{key}")
    test = icl_data.make_trajectories("3S3A", sizes=(48, 24, 24)).test
    predicted = model(torch.tensor(test.tokens), torch.tensor(test.positions)).argmax(-1).numpy()
    assert (
        metric("accuracy")
        == metric("accuracy", "second")[:1]
        == [(predicted == test.targets).mean()]
    )


@pytest.mark.parametrize("own", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_killed_training_resumes_to_the_same_bits(own, own_model, monkeypatch):
    monkeypatch.setenv("DFA_EXPERIMENTS_CACHE", "off")
    model = f"model={own_model}:make" if own else "model=conv-attention"
    command = "run", "icl-curriculum", *TINY, model, "curriculum=2S2A", "epochs=20", "--seeds", "2"
    experiments(*command, "--out", "whole")
    with started(*command, "--out", "out"):
        until(lambda: any(Path("out").glob("runs/models/*/state.safetensors")))
    assert not any(Path("out").glob("runs/*/result.json"))
    experiments(*command, "--out", "out")
    assert values("out") == values("whole")
    assert weights("out") == weights("whole") != {}
    assert not any(Path("out").rglob("*.tmp"))


@pytest.mark.slow
def test_kills_at_random_moments_change_nothing(monkeypatch):
    monkeypatch.setenv("DFA_EXPERIMENTS_CACHE", "off")
    command = "run", "icl-recurrent", *TINY, "model=lstm-68k,transformer-52k", "model.dropout=0.1"
    command += "epochs=25", "--seeds", "2", "--jobs", "2"
    experiments(*command, "--out", "whole")
    rng = random.Random(0)
    for _ in range(4):
        with started(*command, "--out", "out") as process:
            while "training" not in (process.stdout.readline() or "training"):
                pass
            time.sleep(rng.uniform(0, 1))
    experiments(*command, "--out", "out")
    assert values("out") == values("whole")
    assert weights("out") == weights("whole")


@pytest.mark.slow
def test_a_training_survives_a_full_disk(monkeypatch):
    monkeypatch.setenv("DFA_EXPERIMENTS_CACHE", "off")
    Path("disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=900k", "tmpfs", "disk"]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("cannot mount a small file system")
    try:
        command = "run", "icl-recurrent", *TINY, "model=conv-attention", "epochs=4"
        assert "No space left" in experiments(*command, "--out", "disk/out", code=2)
        assert any(Path("disk").rglob("state.safetensors"))
        subprocess.run(["mount", "-o", "remount,size=20m", "disk"], check=True)
        experiments(*command, "--out", "disk/out")
        experiments(*command, "--out", "whole")
        assert values("disk/out") == values("whole")
        assert weights("disk/out") == weights("whole")
    finally:
        subprocess.run(["umount", "--lazy", "disk"], check=True)


@pytest.mark.slow
def test_a_users_model_is_swept_and_its_crash_is_its_own(own_model):
    command = "run", "icl-recurrent", *TINY, f"model={own_model.stem}:make", "epochs=1"
    experiments(*command, "model.width=6,4,8", "--out", "out", code=1)
    assert [row["model.width"] for row in rows() if row["metric"] == "failed"] == ["6"]
    small, large = metric("parameters")
    assert small < large
    record = json.loads(next(Path("out").glob("runs/models/*/work.json")).read_text())
    assert record["work"]["settings"]["model"].startswith(f"{own_model.stem}:make@")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("model.both_ways=true", "not causal"),
        ("model.widht=4", "Did you mean 'model.width'?"),
        ("model.width=wide", "raised TypeError"),
    ],
)
def test_a_users_model_is_checked_before_any_work(own_model, option, message):
    arguments = "run", "icl-curriculum", f"model={own_model}:make", option, "--out", "out"
    assert message in experiments(*arguments, code=2)
    assert not Path("out").exists()


def test_a_run_is_known_by_its_models_code_and_not_by_its_path(own_model):
    from dfa_experiments._planning.plan import make_plan

    def run_id(folder, text, inner=""):
        Path(folder, "parts").mkdir(parents=True)
        Path(folder, "parts/outer.py").write_text("from . import inner")
        Path(folder, "parts/inner.py").write_text(inner)
        path = Path(folder, "model.py").resolve()
        path.write_text(text)
        return make_plan("icl-recurrent", [f"model={path}:make"]).runs[0].entry.id

    assert (
        run_id("a", OWN_MODEL) == run_id("b", OWN_MODEL) != run_id("c", OWN_MODEL + "EDITED = True")
    )
    imports = OWN_MODEL + "def later():\n    from parts.outer import inner\n"
    assert run_id("d", imports) == run_id("e", imports) != run_id("f", imports, "EDITED = True")


def test_a_users_model_is_measured_with_the_random_features_it_was_trained_with(own_model):
    def drawn():
        torch.rand(1)
        return sequence_model.build(f"{own_model}:make", {}, (13, 5), 3).state_dict()

    torch.testing.assert_close(drawn(), drawn(), rtol=0, atol=0)


@pytest.mark.slow
def test_sharing_a_job_and_measuring_beside_it_change_no_bit(monkeypatch):
    monkeypatch.setenv("DFA_EXPERIMENTS_CACHE", "off")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    command = "run", "icl-recurrent", *TINY, "model=lstm-68k", "model.width=8,12,16", "epochs=6"
    command += "model.dropout=0.1", "--seeds", "2"
    experiments(*command, "--out", "whole")
    experiments(*command, "--out", "out", "--streams", "3", "--measure-jobs", "1")
    assert values("out") == values("whole")
    assert weights("out") == weights("whole") != {}
