from pathlib import Path

import pytest
import torch

from dfa_experiments._execution import local
from dfa_experiments._planning.groups import make_groups
from dfa_experiments._planning.plan import make_plan
from dfa_experiments._planning.precision import with_precision
from experiments_command import experiments


def sizes(study, *arguments, jobs=1, **options):
    plan = with_precision(make_plan(study, arguments, **options), "float32")
    return [(len(g.runs), len(g.models)) for g in make_groups(plan, plan.runs, jobs, "cpu")]


def test_the_papers_lstm_grid_is_24_groups_of_18():
    grid = "model=lstm-68k", "model.width=32,64,128,256", "model.layers=1,2", "curriculum=none"
    assert sizes("icl-sweep", *grid, "epochs=20", preset="paper") == [(18, 18)] * 24


def test_a_group_is_split_only_to_keep_every_job_busy():
    arguments = "icl-recurrent", "model=rnn-68k", "lr=1e-3,2e-3"
    assert sizes(*arguments, seeds=3) == [(6, 6)]
    assert sizes(*arguments, seeds=3, jobs=2) == [(3, 3), (3, 3)]
    assert sizes(*arguments, "batch_size=8,16", seeds=3, jobs=2) == [(6, 6), (6, 6)]


def test_runs_that_share_a_model_stay_together_however_many_jobs():
    arguments = "model=conv-attention", "curriculum=none", "epochs=1", "query_length=100,200,300"
    assert sizes("icl-length", *arguments, seeds=2, jobs=8) == [(3, 1), (3, 1)]


def test_an_option_that_changes_nothing_is_the_same_training():
    arguments = "model=transformer-52k", "curriculum=none", "model.dropout=0,0.0"
    assert sizes("icl-curriculum", *arguments) == [(2, 1)]


def test_a_dry_run_shows_the_groups_and_writes_nothing():
    shown = experiments("run", "icl-recurrent", "--seeds", 2, "--dry-run", "--out", "out")
    assert "group 3: rnn-68k on 3S3A (2 runs, 2 models)" in shown
    assert "seed=1 model=rnn-68k lr=0.001" in shown
    assert not Path("out").exists()


@pytest.mark.parametrize("jobs", [None, 1, 3, 8, 100])
def test_jobs_never_oversubscribe_the_cores(jobs, monkeypatch):
    monkeypatch.setattr(local, "cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    slots = local.share_machine("cpu", jobs)
    assert len(slots.devices) == min(jobs or 1, 8)
    assert 8 - len(slots.devices) < len(slots.devices) * slots.threads <= 8


def test_jobs_go_round_the_gpus(monkeypatch):
    monkeypatch.setattr(local, "cores", lambda: 8)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert local.share_machine("cuda", None).devices == ["cuda:0", "cuda:1"]
    assert local.share_machine("cuda", 3).devices == ["cuda:0", "cuda:1", "cuda:0"]
    assert local.share_machine("cuda:1", 2).devices == ["cuda:1", "cuda:1"]
