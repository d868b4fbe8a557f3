"""A group's models are tested in one pass, and each run still gets its own model's answers."""

import json
from pathlib import Path

import pytest
import torch

import icl_data
import seq_models
from dfa_experiments._tasks import trajectories
from experiments_command import TINY, experiments, in_this_process, metric, rows

RUN = *TINY, "model=lstm-68k", "model.width=8", "epochs=1", "--seeds", 3, "--out", "out"


@pytest.fixture
def passes(monkeypatch):
    """The number of models in each pass over test data."""
    counts, evaluate_many = [], seq_models.evaluate_many

    def counted(models, data, **how):
        counts.append(len(models))
        return evaluate_many(models, data, **how)

    monkeypatch.setattr(seq_models, "evaluate_many", counted)
    monkeypatch.setattr("dfa_experiments._execution.launch.run_in_workers", in_this_process)
    return counts


def test_each_run_has_the_accuracy_of_its_own_model_on_its_own_data(passes):
    lengths = "query_length=20,30", "free_running_length=0"
    experiments("run", "icl-length", *RUN, "curriculum=none", *lengths)
    assert passes == [3, 3]
    usual = icl_data.make_trajectories("3S3A", sizes=(48, 24, 24)).test
    for row in (row for row in rows() if row["metric"] == "accuracy"):
        (key,) = json.loads(Path("out/runs", row["run"], "result.json").read_text())["models"]
        length = int(row["query_length"])
        test = usual if length == usual.task.query_steps else usual.with_query_steps(length, seed=0)
        model = seq_models.load_model(f"out/runs/models/{key}")
        logits = model(torch.tensor(test.tokens), torch.tensor(test.positions))
        assert float(row["value"]) == (logits.argmax(-1).numpy() == test.targets).mean()
    assert len(set(metric("accuracy"))) > 3


def test_a_curriculums_data_is_drawn_once_however_many_runs(passes, monkeypatch):
    drawn, make = [], icl_data.make_trajectories

    def noted(task, *, sizes, **more):
        drawn.append(sizes[0])
        return make(task, sizes=sizes, **more)

    monkeypatch.setattr(trajectories.icl_data, "make_trajectories", noted)
    experiments("run", "icl-sweep", *RUN, "curriculum=3S2A")
    assert passes == [6]
    assert drawn.count(48) == 2
